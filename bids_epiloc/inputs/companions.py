"""The files that go with a run: its echoes, mask and confounds, and the participant's anatomy."""

from pathlib import Path

from bids_epiloc.inputs.dataset import AnatomyFiles, Dataset, RunFiles
from bids_epiloc.inputs.names import BidsName, is_adult_mni, is_child_template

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


def _lesion(dataset: Dataset, participant: str, sessions: list[str | None]) -> tuple[Path | None, str | None]:
    for session in sessions:
        for root in dataset.roots:
            folder = root / f"sub-{participant}" / (f"ses-{session}" if session else "") / "anat"
            named = [(BidsName.parse(path.name), path) for path in sorted(folder.glob("sub-*_label-lesion_*"))]
            masks = [(name, path) for name, path in named if name and name.is_image]
            if masks:
                name, path = min(masks, key=lambda mask: not is_adult_mni(mask[0].space))
                return path, None if name.space in ("T1w", "anat", "orig") else name.space
    return None, None


def anatomy_files(dataset: Dataset, participant: str, session: str | None, listing: Listing) -> AnatomyFiles:
    """From the same session, else the participant's own folder, else the only other session."""
    anat = [(name, path) for name, path in listing if path.parent.name == "anat"]
    t1ws = [
        (name, path)
        for name, path in anat
        if name.suffix == "T1w" and name.is_image and name.space in (None, "T1w")
        if name.get("part") in (None, "mag")
    ]
    held = {name.get("ses") for name, _ in t1ws}
    source = next((option for option in (session, None, *held) if option in held), session)
    notes = []
    if source not in (session, None) and len(held) > 1:
        source, notes = session, ["No T1w was used: this session has none, and several others have one."]
    elif source != session:
        notes = [f"The T1w is from session {source}." if source else "The T1w is shared by all sessions."]
    own = [(name, path) for name, path in anat if name.get("ses") == source]
    t1ws = [(name, path) for name, path in t1ws if name.get("ses") == source]
    chosen = min(t1ws, key=lambda t1w: (t1w[0].get("desc") != "preproc", len(t1w[0].entities)), default=None)
    masks = [
        path
        for name, path in own
        if (name.suffix, name.get("desc"), name.space) == ("mask", "brain", None) and name.is_image
        if chosen and name.acquisition == chosen[0].acquisition
    ]
    transforms = {
        "+".join(filter(None, [name.get("to"), name.get("cohort")])): path
        for name, path in own
        if (name.suffix, name.extension, name.get("from")) == ("xfm", ".h5", "T1w")
    }
    maps = {
        name.get("label"): path
        for name, path in own
        if name.suffix == "probseg" and name.is_image and is_adult_mni(name.space)
    }
    tissues = tuple(maps[label] for label in ("GM", "WM", "CSF")) if maps.keys() >= {"GM", "WM", "CSF"} else ()
    lesion = _lesion(dataset, participant, [session, None, source])
    return AnatomyFiles(chosen and chosen[1], next(iter(masks), None), transforms, tissues, *lesion, tuple(notes))
