#!/usr/bin/env bash
# Submits one job for each participant, then the group level. All of them write to one folder.
#
#   examples/slurm.sh IMAGE.sif BIDS_DIR OUTPUT_DIR [--raw-dir DIR] [participant-level options]
#
# If BIDS_DIR holds derivatives, ages and lesion masks are in the raw dataset, which is mounted too. It is the one
# of --raw-dir, or else the one that DatasetLinks.raw names, or the one that BIDS_DIR is in or beside.
#
# Set SBATCH_PARTITION and SBATCH_ACCOUNT as your site needs. To go on after a failure, run it again:
# finished work is skipped.
set -euo pipefail
image=$(realpath "$1") data=$(realpath "$2")
mkdir -p "$3/log"
output=$(realpath "$3")
shift 3

raw="" options=()
while (($#)); do
  case $1 in
    --raw-dir) shift && raw=$(realpath -e "$1") ;;
    --raw-dir=*) raw=$(realpath -e "${1#*=}") ;;
    *) options+=("$1") ;;
  esac
  shift
done
if [[ -z $raw ]]; then
  link=$(sed -nE 's|.*"raw" *: *"(file://)?([^"]+)".*|\2|p' "$data/dataset_description.json" || true)
  study=${data%/derivatives/*}
  for place in "$link" "$study" "$study/rawdata" "$study/sourcedata/raw"; do
    if [[ $place ]] && found=$(cd "$data" && realpath -qe "$place") && [[ $found != "$data" ]] &&
      [[ -f $found/dataset_description.json ]] && compgen -G "$found/sub-*" >/dev/null; then
      raw=$found
      break
    fi
  done
fi

list=$(mktemp "$output/log/participants-XXXXXX")
find -L "$data" -mindepth 1 -maxdepth 1 -type d -iname 'sub[-_]*' -printf '%f\n' | sort >"$list"
app=(apptainer run --containall -B "$data:/data:ro" -B "$output:/out" ${raw:+-B "$raw:/raw:ro"} "$image" /data /out)
limits=(--parsable --cpus-per-task 1 --mem 3G --time 00:30:00 --output "$output/log/slurm-%j.out")

array=$(
  sbatch "${limits[@]}" --array "1-$(wc -l <"$list")" <<JOB
#!/usr/bin/env bash
label=\$(sed -n "\${SLURM_ARRAY_TASK_ID}p" ${list@Q})
exec ${app[*]@Q} participant --participant-label "\$label" --mem-mb 3000 ${raw:+--raw-dir /raw} ${options[*]@Q}
JOB
)

# afterany: the group level lists a participant who failed, so one bad scan need not hold it back.
sbatch "${limits[@]}" --dependency "afterany:${array%%;*}" <<JOB
#!/usr/bin/env bash
exec ${app[*]@Q} group ${raw:+--raw-dir /raw}
JOB
