"""What is measured of each source of the patch search, and which way it speaks."""

from bids_epiloc.features.focality import Feature

# How far the source stands out. "Activity of its own" is the energy that is left after whitening.
PROMINENCE = {
    "own_activity": Feature(1, "It has {:.1f} times as much activity of its own as the tissue around it", log=True),
    "own_activity_z": Feature(1, "Its activity of its own is {:.1f} SDs above that of the rest of this brain"),
    "own_activity_fine": Feature(1, "Its core has {:.1f} times as much activity of its own as is usual", log=True),
    "own_activity_wide": Feature(1, "Its region has {:.1f} times as much activity of its own as is usual", log=True),
    "own_over_mirror": Feature(1, "It has {:.1f} times as much activity of its own as the opposite place", log=True),
    "loudness": Feature(1, "Its signal has {:.1f} times the power of the tissue around and opposite", log=True),
    "lopsidedness": Feature(1, "Left and right differ here {:.1f} times as much as elsewhere", log=True),
    "map_asymmetry": Feature(1, "It makes {:.1%} of a usual left-right difference, over the whole brain", log=True),
    "amplitude": Feature(1, "It fluctuates {:.1f} times as much as ordinary grey matter", log=True),
    "patch_over_mirror": Feature(1, "It fluctuates {:.1f} times as much as the opposite place", log=True),
    "voxels_over_mirror": Feature(1, "Each voxel fluctuates {:.1f} times as much as the one opposite", log=True),
    "novelty": Feature(1, "Its time course is {:.1f} times as rare in this brain as an average one", log=True),
    "slowness": Feature(1, "Its slow-to-fast power is {:.1f} times the brain's median", log=True),
    "spike_skew": Feature(1, "Its time course has a skewness of {:.1f}, where 0 means no upward spikes"),
    "one_sided_skew": Feature(1, "Its difference from the opposite place has a skewness of {:.1f}"),
    "own_kurtosis": Feature(1, "Its own activity has a kurtosis of {:.1f}, where 3 means no spikes", log=True),
}
# Where it lies, and its shape.
PLACE = {
    "grey": Feature(1, "It is {:.0%} grey matter, or tissue in which a focus may lie"),
    "edge": Feature(-1, "{:.0%} of it is at the brain's edge"),
    "sinus": Feature(-1, "{:.0%} of it lies along a venous sinus"),
    "midline": Feature(-1, "{:.0%} of it is on the midline"),
    "hindbrain": Feature(-1, "{:.0%} of it is in the cerebellum or brain stem"),
    "temporal": Feature(1, "{:.0%} of it is in the temporal lobe, where most foci lie"),
    "mesial": Feature(1, "{:.0%} of it is in the mesial temporal lobe"),
    "sensorimotor": Feature(-1, "{:.0%} of it is in sensorimotor cortex, where one-sided activity is normal"),
    "occipital": Feature(-1, "{:.0%} of it is in or near visual cortex, where one-sided activity is normal"),
    "thickness": Feature(1, "It is about {:.0f} mm across at its thinnest", log=True),
    "spottiness": Feature(-1, "Its strength varies by {:.0%} from voxel to voxel, as it does about vessels", log=True),
    "outwardness": Feature(-1, "Its strength lies {:.1f} mm nearer to the brain's surface than its volume does"),
}
# What else in the brain has its time course.
COUPLING = {
    "concentration": Feature(1, "{:.0%} of its activity lies about its peak"),
    "second_peak": Feature(-1, "Its highest distant peak has {:.0%} of its height"),
    "mirror_height": Feature(-1, "The opposite place follows it at {:.0%} of its strength"),
    "stronger_elsewhere": Feature(-1, "Distant places show its signal at {:.0%} of its amplitude"),
    "far_r": Feature(-1, "No distant place correlates with it by more than {:.2f}"),
    "far_coupling": Feature(-1, "It is coupled to the rest of the brain at {:.1f} times chance", log=True),
    "network": Feature(-1, "The resting network that follows it best has a summed r of {:.1f}"),
    "common_r": Feature(-1, "It correlates with the brain's common signal by {:.2f}"),
}
# Whether its time course is one of blood flow.
TIMING = {
    "sluggishness": Feature(1, "It is {:.1f} times as strong below 0.1 Hz as above; white noise has 1", log=True),
    "fast_over_mirror": Feature(-1, "Its fast noise is {:.1f} times that of the opposite place", log=True),
    "band_high": Feature(-1, "{:.0%} of its slow power is above 0.07 Hz"),
    "own_band_high": Feature(-1, "{:.0%} of its own activity is above 0.07 Hz"),
    "rhythm": Feature(-1, "Its spectrum is {:.1f} times as peaked as a flat one", log=True),
    "suddenness": Feature(-1, "Its steps between volumes have a suddenness of {:.1f}, where blood flow has about 1"),
    "motion_fit": Feature(-1, "Head motion explains {:.0%} of its time course"),
}
# The marks of the things that only look like a focus.
MIMICRY = {
    "late_copy": Feature(-1, "It repeats other tissue's signal 3 to 9 s late, which explains {:.0%} more of it"),
    "late_common": Feature(-1, "It carries the brain's common signal 3 to 9 s late, which adds {:.2f} to its r"),
    "lateness": Feature(-1, "Moved earlier, its time course is {:.1f} times as common in this brain", log=True),
    "fast_excess": Feature(-1, "It has {:.0%} as much power above 0.15 Hz as below 0.1, too fast for blood flow"),
    "odd_brightness": Feature(-1, "The scan's brightness there and opposite differ {:.2f}-fold", log=True),
    "excess_brightness": Feature(-1, "The scan is {:.2f} times as bright there as around and opposite", log=True),
    "opposite_sign": Feature(-1, "Tissue beside it moves the other way at {:.0%} of its strength, as a rim does"),
    "clenching": Feature(-1, "It lies under the jaw muscle and has a suddenness of {:.1f}, as muscle has"),
    "symmetry": Feature(-1, "It is {:.0%} symmetric, as a normal network is"),
    "hand_network": Feature(-1, "It is in the hand area, and the rest of the motor network follows at z = {:.1f}"),
    "sensory_network": Feature(-1, "It is in auditory or visual cortex, and the other side follows at z = {:.1f}"),
}
FEATURES = PROMINENCE | PLACE | COUPLING | TIMING | MIMICRY
