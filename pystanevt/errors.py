"""The errors and warnings that the package raises."""


class InputError(ValueError):
    """The data, the formula or an option cannot be used. Raised before any sampling."""


class ToolchainError(RuntimeError):
    """CmdStan could not be installed, or a Stan program could not be compiled."""


class SamplingError(RuntimeError):
    """The sampler or the optimiser stopped without a result."""


class ConvergenceWarning(UserWarning):
    """A fit failed its checks; ``fit.diagnostics.problems`` says how."""


class MisfitWarning(UserWarning):
    """The model does not suit the data; ``fit.diagnostics.misfits`` says how, and what to try."""


class ExtrapolationWarning(UserWarning):
    """An answer was asked for far beyond the data that were fitted."""


def timed_out(seconds: float | None) -> SamplingError:
    """Return the error for a sampler that has passed its time limit."""
    return SamplingError(
        f"Sampling was stopped after {seconds} s. Raise timeout, or ask for fewer draws."
    )
