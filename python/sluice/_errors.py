"""The exceptions of the package. Their messages are Sluice's own."""


class Error(Exception):
    """Something went wrong, such as a file that could not be fetched."""


class InvalidError(Error, ValueError):
    """The request is wrong, and would fail again as it is."""


class NotFoundError(Error):
    """There is no such job, dataset or task."""


class ConflictError(Error):
    """The request conflicts with what is running."""


class DeniedError(Error):
    """The daemon's token does not allow the request."""
