"""Keeping the patient's identity out of everything but the DICOM files."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import SimpleITK as sitk

from bids_epiloc.errors import DataError, EpilocError

SOURCE = "The --dicom folder"  # what messages call it: such folders and their files are often named after the patient


@contextmanager
def discreetly() -> Iterator[None]:
    """Silence the DICOM libraries, whose warnings, logs and errors quote names and other values."""
    logging_level, itk_warns = logging.root.manager.disable, sitk.ProcessObject.GetGlobalWarningDisplay()
    logging.disable()
    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except EpilocError as error:
        raise error from None
    except MemoryError:
        raise
    except Exception as error:
        raise DataError(
            f"{SOURCE} holds a file that is damaged or cannot be read ({type(error).__name__}; the details are "
            "withheld, since they may name the patient). Export the series from the PACS again."
        ) from None
    finally:
        logging.disable(logging_level)
        sitk.ProcessObject.SetGlobalWarningDisplay(itk_warns)
