"""Importing this checks for the one version of the SDK that the adapter can work with."""

from importlib.metadata import PackageNotFoundError, version

from memory_plugin.errors import SettingsError, missing_extra

SDK_VERSION = "0.1.8"


def check_sdk() -> None:
    for package in ("xmtp", "xmtp-bindings"):
        try:
            installed = version(package)
        except PackageNotFoundError:
            raise missing_extra("XMTP", "xmtp") from None
        if installed != SDK_VERSION:
            raise SettingsError(
                f"xmtp_memory patches private parts of {package} {SDK_VERSION}, but {installed} is installed: "
                f"pip install {package}=={SDK_VERSION}"
            )


check_sdk()
