"""The files of embedded Chroma. It trusts them, and a damaged index crashes its process, so they have checksums."""

import shutil
import sqlite3
import zlib
from contextlib import closing
from pathlib import Path

from memory_plugin.storage.sql import files

type Checksums = dict[str, int]  # of each index, by the name of its folder
type _Stamp = list[tuple[str, int, int]]

_CATALOGUE = "chroma.sqlite3"
_RESERVE = 100 << 20  # bytes of the disk that are left to messages


class ChromaFolder:
    """Every method blocks. While `verify` or `scrub` runs, Chroma must not."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._summed: dict[str, tuple[_Stamp, int]] = {}

    def verify(self, expected: Checksums) -> set[str]:
        """Delete each index that is not as expected, and return the names of their collections."""
        self._summed = {}
        found = self.checksums()
        sound = {name for name, checksum in found.items() if expected.get(name) == checksum}
        if not sound or self.is_empty():
            self.wipe()
            self.path.mkdir(mode=0o700)
            return set()
        for name in found.keys() - sound:
            shutil.rmtree(self.path / name)
        with self._catalogue() as catalogue:
            indexes = catalogue.execute(
                "SELECT s.id, c.name FROM segments s JOIN collections c ON c.id = s.collection "
                "WHERE s.scope = 'VECTOR'"
            )
            return {collection for index, collection in indexes if index not in sound}

    def checksums(self) -> Checksums:
        """Call it when Chroma has written. It writes by the umask, so this makes the files private too."""
        known, self._summed = self._summed, {}
        for name, stamp in self._stamps().items():
            is_unchanged = name in known and known[name][0] == stamp
            self._summed[name] = known[name] if is_unchanged else (stamp, self._sum(name))
        for path in (self.path, *self.path.rglob("*")):
            files.make_private(path)
        return {name: checksum for name, (_, checksum) in self._summed.items()}

    def was_changed(self) -> bool:
        """Whether something has touched the indexes since their checksums were taken."""
        return self.is_empty() or self._stamps() != {name: stamp for name, (stamp, _) in self._summed.items()}

    def is_empty(self) -> bool:
        return not (self.path / _CATALOGUE).exists()

    def has_room(self) -> bool:
        return shutil.disk_usage(self.path).free > _RESERVE

    def scrub(self) -> None:
        """Clear what Chroma leaves behind: free pages of its log, and the folders of dropped collections."""
        with self._catalogue() as catalogue:
            in_use = {segment for (segment,) in catalogue.execute("SELECT id FROM segments")}
            topics = "SELECT 'persistent://default/default/' || id FROM collections"
            catalogue.execute(f"DELETE FROM embeddings_queue WHERE topic NOT IN ({topics})")
            catalogue.execute("PRAGMA secure_delete = ON")
            catalogue.execute("VACUUM")
        for name in self._stamps().keys() - in_use:
            shutil.rmtree(self.path / name)

    def wipe(self) -> None:
        if self.path.exists():
            shutil.rmtree(self.path)

    def _catalogue(self) -> closing[sqlite3.Connection]:
        return closing(sqlite3.connect(self.path / _CATALOGUE, isolation_level=None))

    def _stamps(self) -> dict[str, _Stamp]:
        stamps: dict[str, _Stamp] = {}
        for path in sorted(self.path.glob("*/*")):
            status = path.stat()
            stamps.setdefault(path.parent.name, []).append((path.name, status.st_size, status.st_mtime_ns))
        return stamps

    def _sum(self, name: str) -> int:
        checksum = 0
        for path in sorted((self.path / name).iterdir()):
            with path.open("rb") as file:
                while chunk := file.read(1 << 20):
                    checksum = zlib.crc32(chunk, checksum)
        return checksum
