"""The settings that every extreme-value model hands to its parts."""

from dataclasses import dataclass
from functools import cached_property

from pystanevt.errors import InputError
from pystanevt.formula.terms import Formula, covariates_of
from pystanevt.inference.linear import centre_name
from pystanevt.priors import Prior, Priors
from pystanevt.stored import stored


@stored
@dataclass(frozen=True)
class ExtremesSettings:
    """``formulas`` holds that of the ``"log_scale"``, after a ``"location"`` or ``"log_rate"``."""

    response: str
    formulas: dict[str, Formula]
    sign: int  # -1 for minima
    prior: Priors
    resolution: float = 0.0  # 0 if the values are not rounded
    blocks_per_year: float = 1.0
    fixed_dispersion: bool = False
    floor: float | None = None  # under which no value can lie
    floor_reached: bool = False
    may_have_floor: bool = False  # if the user did not say, and no value shows one

    @cached_property
    def covariates(self) -> list[str]:
        """The columns that the formulas read."""
        return covariates_of(*self.formulas.values())

    def varies(self, label: str) -> bool:
        """Say whether the location or the log scale depends on covariates."""
        if self.fixed_dispersion:
            return bool(self.covariates)
        return label in self.formulas and bool(self.formulas[label].covariates)

    @cached_property
    def stated(self) -> dict[str, Prior]:
        """Each parameter's stated prior. A joint one stands under every name that it covers."""
        centres = [centre_name(label, self.varies(label)) for label in ("location", "log_scale")]
        stated = {}
        for key, prior in self.prior.items():
            joint = isinstance(key, tuple)
            for name in [*centres, "shape"] if key == "quantiles" else key if joint else [key]:
                if name in stated:
                    raise InputError(f"{name!r} has two priors. Leave one of them out.")
                if joint and name.partition("[")[0] not in ("location", "log_scale", "shape"):
                    raise InputError(
                        "A joint prior covers location[...], log_scale[...] and shape, "
                        f"not {name!r}."
                    )
                stated[name] = prior
        return stated
