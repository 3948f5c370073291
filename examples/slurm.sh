#!/usr/bin/env bash
# Submits one job for each participant, then the group level. All of them write to one folder.
#
#   examples/slurm.sh IMAGE.sif BIDS_DIR OUTPUT_DIR [participant-level options]
#
# Set SBATCH_PARTITION and SBATCH_ACCOUNT as your site needs. To go on after a failure, run it again:
# finished work is skipped.
set -euo pipefail
image=$(realpath "$1") data=$(realpath "$2")
mkdir -p "$3/log"
output=$(realpath "$3")
shift 3

list=$(mktemp "$output/log/participants-XXXXXX")
find -L "$data" -mindepth 1 -maxdepth 1 -type d -name 'sub-*' -printf '%f\n' | sort >"$list"
app=(apptainer run --containall -B "$data:/data:ro" -B "$output:/out" "$image" /data /out)
limits=(--parsable --cpus-per-task 1 --mem 3G --time 00:30:00 --output "$output/log/slurm-%j.out")

array=$(
  sbatch "${limits[@]}" --array "1-$(wc -l <"$list")" <<JOB
#!/usr/bin/env bash
label=\$(sed -n "\${SLURM_ARRAY_TASK_ID}p" ${list@Q})
exec ${app[*]@Q} participant --participant-label "\$label" --mem-mb 3000 ${*@Q}
JOB
)

# afterany: the group level lists a participant who failed, so one bad scan need not hold it back.
sbatch "${limits[@]}" --dependency "afterany:${array%%;*}" <<JOB
#!/usr/bin/env bash
exec ${app[*]@Q} group
JOB
