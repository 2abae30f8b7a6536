"""Errors that a user can act on. Each message names the file, the cause and the way out.

Exit codes follow the BIDS execution specification.
"""


class FdbidsError(Exception):
    exit_code = 1


class InvalidBids(FdbidsError):
    exit_code = 16


class NothingMatched(FdbidsError):
    exit_code = 18


class UsageError(FdbidsError):
    exit_code = 64


class BadData(FdbidsError, ValueError):
    exit_code = 65


class MissingInput(FdbidsError):
    exit_code = 66


class CannotWrite(FdbidsError):
    exit_code = 73


def from_os_error(error: OSError) -> FdbidsError:
    """The user's view of a failure of the file system. Readers raise their own errors."""
    cause = f"{error.filename or 'a file'}: {error.strerror or error}"
    if isinstance(error, FileNotFoundError):
        return MissingInput(f"{cause}. Check the path.")
    return CannotWrite(
        f"{cause}. Check free space and permissions in the output folder and the work folder "
        "(-w or TMPDIR), then run again."
    )
