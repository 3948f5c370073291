"""The files that go with a run: its echoes, mask and confounds."""

from pathlib import Path

from bids_epiloc.inputs.dataset import Dataset, RunFiles
from bids_epiloc.inputs.names import BidsName, is_child_template

Listing = list[tuple[BidsName, Path]]


def _echoes(copies: Listing) -> tuple[Path, ...]:
    """List the echoes that go with the preferred copy, in order, or that copy alone if it is not an echo."""
    name, path = copies[0]
    if not name.get("echo"):
        return (path,)
    echoes: dict[str, Path] = {}
    for other, file in copies:
        alike = (other.acquisition, other.space, other.get("desc")) == (name.acquisition, name.space, name.get("desc"))
        if alike and (number := other.get("echo")):
            echoes.setdefault(number.zfill(4), file)
    return tuple(echoes[number] for number in sorted(echoes))


def run_files(dataset: Dataset, copies: Listing, listing: Listing) -> RunFiles:
    """Gather a run's echoes, mask and confounds. `copies` are its BOLD files, the preferred one first."""
    name = copies[0][0]
    if not (dataset.is_derivative or name.space or name.get("desc")):
        return RunFiles(name.stem, _echoes(copies), None, raw=True)
    own = [(other, file) for other, file in listing if other.acquisition == name.acquisition]
    masks = [
        (other.get("res") != name.get("res"), file)
        for other, file in own
        if (other.suffix, other.get("desc"), other.space) == ("mask", "brain", name.space) and other.is_image
    ]
    confounds = [
        (other.suffix != "timeseries", file)
        for other, file in own
        if other.get("desc") == "confounds" and other.extension == ".tsv"
    ]
    return RunFiles(
        name.stem,
        _echoes(copies),
        name.space,
        mask=min(masks)[1] if masks else None,
        confounds=min(confounds)[1] if confounds else None,
        child_space=next((other.space for other, _ in copies if is_child_template(other.space)), None),
    )
