#!/usr/bin/env bash
# OpenNeuro ds004469 (Rodríguez-Cruces, Camacho-Téllez, Fajardo and Concha; CC0), from download to a report:
# norms from its 35 controls, and then the side in its people with temporal lobe epilepsy.
# If you publish, cite Fajardo-Valdez et al. (2024), PLOS ONE 19:e0295142, as the dataset asks.
#
#     examples/ds004469.sh [options for the participant level, such as --nprocs 8]
#
# It works in the current folder, and needs DataLad and a network unless ds004469/ is there with its images.
# After an interruption, run it again.
#
# IT HAS NOT BEEN RUN ON THE REAL IMAGES, and neither has its download. The rest was run on the dataset's real
# folders, sidecars and table, with made-up images for a few people. So nobody knows yet what it will show.
set -euo pipefail
data=ds004469 out=ds004469-epiloc norms=ds004469-norms.json

[ -d $data ] || datalad clone https://github.com/OpenNeuroDatasets/ds004469.git $data
if [ -d $data/.datalad ]; then
    (cd $data && find sub-* \( -name '*task-resting*_bold.nii.gz' -o -name '*_T1w.nii.gz' \) -exec datalad get {} +)
fi

# Exit code 1 means that some participants failed. The group level lists them.
analyse() { bids-epiloc $data $out participant --method epiloc hunyadi epik "$@" || [ $? = 1 ]; }

# The table's column Group says who is healthy. The norms are fixed before any patient's side is looked at.
if [ ! -e $norms ]; then
    analyse "$@"
    epiloc norms $out -o $norms
fi

# This repeats no ICA. Each control is compared with the other controls alone.
analyse --norms $norms "$@"

# The column TLEside holds values such as Left-TLE, which give both the side and the lobe.
bids-epiloc $data $out group --norms $norms --reference-columns side=TLEside
