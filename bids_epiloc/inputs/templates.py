"""Children's templates in a TemplateFlow folder. Only `fetch` uses the network."""

import os
from pathlib import Path

from platformdirs import user_cache_dir

from bids_epiloc.errors import DataError, MissingInputError, UsageError
from bids_epiloc.inputs.ages import Age
from bids_epiloc.inputs.queries import import_pybids

ADULT_YEARS = 18
# Each cohort's ages in years, from TemplateFlow's template_description.json.
_INFANT_MONTHS = (0, 2, 5, 8, 11, 14, 17, 21, 27, 33, 44, 60)
COHORTS = {
    "MNIPediatricAsym": {1: (4.5, 18.5), 2: (4.5, 8.5), 3: (7, 11), 4: (7.5, 13.5), 5: (10, 14), 6: (13, 18.5)},
    "MNIInfant": {n: (_INFANT_MONTHS[n - 1] / 12, _INFANT_MONTHS[n] / 12) for n in range(1, len(_INFANT_MONTHS))},
}


def home() -> Path:
    """Find where the TemplateFlow client keeps its files. Importing the client itself would write there."""
    return Path(os.environ.get("TEMPLATEFLOW_HOME", user_cache_dir("templateflow")))


def parse_template(text: str) -> str:
    """Check a template's name, and spell fMRIPrep's MNIInfant:cohort-2 as MNIInfant+2."""
    name, _, cohort = text.replace(":cohort-", "+").replace("_cohort-", "+").partition("+")
    if name not in COHORTS or (cohort and cohort not in map(str, COHORTS[name])):
        known = " or ".join(f"{key} (cohorts 1 to {len(cohorts)})" for key, cohorts in COHORTS.items())
        raise UsageError(f"'{text}' is not a known template. Use {known}, as in MNIInfant or MNIInfant+3.")
    return f"{name}+{cohort}" if cohort else name


def with_cohort(template: str, age_years: float | None, who: str) -> str:
    """Add the cohort that holds the age most snugly, unless the template has one."""
    if "+" in template:
        return template
    if age_years is None:
        raise DataError(f"{who} has no age, so {template} has no cohort. Add the age, or use {template}+N.")
    holding = {n: ages for n, ages in COHORTS[template].items() if ages[0] <= age_years <= ages[1]}
    if not holding:
        raise DataError(
            f"{who} is {age_years:g} years old, which no cohort of {template} holds. "
            "Check the age's Units, or change --template."
        )
    nearest = min(holding, key=lambda n: max(age_years - holding[n][0], holding[n][1] - age_years))
    return f"{template}+{nearest}"


def ages_of(space: str) -> tuple[float, float]:
    """Give the youngest and oldest age, in years, of a cohort or of a whole template."""
    name, _, cohort = space.partition("+")
    cohorts = COHORTS[name]
    everyone = (min(low for low, _ in cohorts.values()), max(high for _, high in cohorts.values()))
    return cohorts.get(int(cohort), everyone) if cohort.isdigit() else everyone


def age_in_template(age: Age, space: str | None) -> Age:
    """Let a children's template outrank a table whose age it cannot hold, and stand in where there is none."""
    if space is None:
        return age
    youngest, oldest = ages_of(space)
    if age.years is None:
        return Age(
            youngest, (*age.notes, f"No age was found, so the youngest of {space} was taken: {youngest:.3g} years.")
        )
    oldest_of_any_cohort = ages_of(space.partition("+")[0])[1]
    if age.years <= oldest or age.years < min(oldest_of_any_cohort, ADULT_YEARS):
        return age
    fits_as_months = space.startswith("MNIInfant") and youngest <= age.years / 12 <= oldest  # as NiBabies reads it
    years = round(age.years / 12 if fits_as_months else youngest, 3)
    note = (
        f"The tables give an age of {age.years:g} years, but the scan is in the children's template {space}, "
        f"so {years:g} years was taken. Check the age and its Units; for an adult, choose an adult --space."
    )
    return Age(years, (*age.notes, note))


def template_files(space: str) -> tuple[Path, Path]:
    """Find the T1w and its brain mask. The client leaves empty files for what it has not fetched."""
    name, _, cohort = space.partition("+")
    folder = home() / f"tpl-{name}" / f"cohort-{cohort}"
    found = []
    for ending in ("_T1w.nii.gz", "_desc-brain_mask.nii.gz"):
        listed = sorted(folder.glob(f"tpl-*{ending}")) if os.access(folder, os.R_OK | os.X_OK) else []
        paths = [path for path in listed if os.access(path, os.R_OK) and path.stat().st_size]
        if not paths:
            raise MissingInputError(
                f"The template {space} is not in the TemplateFlow folder {home()}. On a machine with a network, "
                f"run 'epiloc templates {space}', and set TEMPLATEFLOW_HOME to that folder."
            )
        found.append(paths[0])
    return found[0], found[1]


def fetch(template: str) -> list[str]:
    """Download one cohort, or all of a template's, unless they are there. Returns their names."""
    spaces = [template] if "+" in template else [f"{template}+{n}" for n in COHORTS[template]]
    for space in spaces:
        try:
            template_files(space)
        except MissingInputError:
            _download(space)
    return spaces


def _download(space: str) -> None:
    """Fetch one cohort's T1w and brain mask through the TemplateFlow client."""
    name, _, cohort = space.partition("+")
    try:
        import_pybids()  # before the client does
        from templateflow import api

        for query in ({"suffix": "T1w", "desc": None}, {"suffix": "mask", "desc": "brain"}):
            api.get(name, cohort=cohort, resolution=2, **query)
    except (OSError, RuntimeError) as error:
        raise MissingInputError(
            f"{space} could not be fetched into {home()} ({type(error).__name__}). "
            "Run this on a machine with a network, with TEMPLATEFLOW_HOME set to a folder that you can write."
        ) from error
    template_files(space)
