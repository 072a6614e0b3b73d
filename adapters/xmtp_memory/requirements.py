"""Importing this checks for the one version of the SDK that the adapter can work with."""

import sysconfig
from importlib.metadata import PackageNotFoundError, version

from memory_plugin.model.errors import SettingsError

SDK_VERSION = "0.1.8"


def check_sdk() -> None:
    for package in ("xmtp", "xmtp-bindings"):
        try:
            installed = version(package)
        except PackageNotFoundError:
            installed = "none"
        if installed != SDK_VERSION:
            raise SettingsError(
                f"XMTP needs {package} {SDK_VERSION}, but {installed} is installed. Its bindings have no wheel "
                "for Python 3.14, so install the one for 3.13 and then the extra [xmtp]:\n"
                "    pip install --upgrade --python-version 3.13 --only-binary :all: --no-deps "
                f'--target "{sysconfig.get_path("platlib")}" xmtp-bindings=={SDK_VERSION}\n'
                "    pip install '.[xmtp]'   # in a clone of memory-plugin"
            )


check_sdk()
