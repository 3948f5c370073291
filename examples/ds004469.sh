#!/usr/bin/env bash
# OpenNeuro ds004469 (Rodríguez-Cruces, Camacho-Téllez, Fajardo and Concha; CC0), from download to a report that
# judges side and lobe. It has people with temporal lobe epilepsy, their sides, and 35 controls.
# If you publish, cite Fajardo-Valdez et al. (2024), PLOS ONE 19:e0295142, as the dataset asks.
#
# THIS RECIPE HAS NOT BEEN RUN. Only finding the runs and reading the table were tested, on the dataset's
# folder tree without its images. It needs DataLad and a network.
set -euo pipefail

datalad clone https://github.com/OpenNeuroDatasets/ds004469.git
(cd ds004469 && find sub-* \( -name '*task-resting*_bold.nii.gz' -o -name '*_T1w.nii.gz' \) -exec datalad get {} +)

# Exit code 1 means that some participants failed. The group level lists them.
bids-epiloc ds004469 ds004469-epiloc participant --method epiloc hunyadi epik || [ $? = 1 ]

# Its column TLEside holds values such as Left-TLE, which give both the side and the lobe.
bids-epiloc ds004469 ds004469-epiloc group --reference-columns side=TLEside
echo "Open ds004469-epiloc/group/report.html"
