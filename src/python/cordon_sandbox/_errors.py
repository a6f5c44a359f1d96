import errno
import os


class SandboxError(Exception):
    """Something that cordon refused or couldn't do. A command's own failure is never one."""


class StartError(SandboxError):
    """The sandbox could not be set up."""


class SandboxNotFoundError(SandboxError):
    """No running sandbox has that name."""


class SandboxEndedError(SandboxError):
    """The sandbox is gone."""


class ConflictError(SandboxError):
    """The host has changed files that the draft changes too, so nothing was applied."""


class NotRegularFileError(OSError):
    """The path leads to a directory, a FIFO, a socket or a device, or its links form a loop."""


class _IsADirectoryError(NotRegularFileError, IsADirectoryError):
    pass


_CLASSES: dict[str, type[OSError]] = {
    "ENOTDIR": FileNotFoundError,
    "EROFS": PermissionError,
    "EISDIR": _IsADirectoryError,
    "ELOOP": NotRegularFileError,
}


def file_error(name: str, path: str) -> OSError:
    """The exception for the errno that a file call names."""
    if name == "ENOTREG":
        return NotRegularFileError(errno.EINVAL, "Not a regular file", path)
    number = getattr(errno, name, errno.EIO)
    return _CLASSES.get(name, OSError)(number, os.strerror(number), path)
