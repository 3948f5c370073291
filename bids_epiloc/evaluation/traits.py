"""What the reference says of a person, apart from the focus."""

import math
from dataclasses import dataclass

AGE_BANDS = {"under 5": 5, "5 to 12": 13, "13 to 18": 19, "19 to 39": 40, "40 and over": math.inf}


@dataclass(frozen=True)
class Traits:
    """An empty text is unknown."""

    age: float | None = None  # in years
    sex: str = ""
    outcome: str = ""  # of surgery, in the reference's own words
    procedure: str = ""
    seizure_free: bool | None = None  # what those words mean, if they are known

    @property
    def categories(self) -> dict[str, str]:
        """The values by which figures are broken down."""
        band = "" if self.age is None else next(name for name, limit in AGE_BANDS.items() if self.age < limit)
        return {"age": band, "sex": self.sex, "outcome": self.outcome, "procedure": self.procedure}
