"""The names of what the simulator can plant. The command line reads them, so nothing is imported here."""

FORMS = ("compact", "mirrored", "spreading", "large", "mesial-wall", "sensorimotor", "deep", "lesion", "bilateral")
SEPARABLE = ("late-perfusion", "vein", "cyst", "void-rim", "jaw", "hand", "hearing", "vision")
LOOK_ALIKES = (*SEPARABLE, "malformation")  # nothing in an fMRI tells the last from a focus
