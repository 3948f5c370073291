#!/usr/bin/env bash
# Builds the image and runs both levels in it, under Podman and under Apptainer, with no network.
#
#   docker/check.sh [BIDS_DIR [RAW_BIDS_DIR TASK]]     as root; without BIDS_DIR, on synthetic scans
#
# It needs buildah, podman, runc and apptainer. Unless BASE names a local image, it makes a stand-in base
# with mmdebstrap and micromamba, and skips the templates, so that it needs no image registry.
set -euo pipefail
data=${1:+$(realpath "$1")} raw=${2:+$(realpath "$2")}
cd "$(dirname "$0")/.."
work=$(mktemp -d) image=localhost/bids-epiloc
trap 'rm -rf "$work"' EXIT
one_day=SOURCE_DATE_EPOCH=$(date +%s) # outputs hold their date, and midnight may fall between the two
chmod 755 "$work"
install -d -m 777 "$work"/{in,podman,apptainer,raw,home}

if [ -z "${BASE:-}" ]; then
  python=$(cat .python-version)
  BASE=localhost/bids-epiloc-base:$python
  if ! podman image exists "$BASE"; then
    micromamba create --quiet --yes --prefix "$work/python" --relocate-prefix /usr/local --channel conda-forge \
      "python=$python"
    find "$work/python" -name '*.a' -delete
    mmdebstrap --quiet --variant=minbase --include=ca-certificates \
      --customize-hook="copy-in $work/python/bin $work/python/include $work/python/lib /usr/local" \
      bookworm "$work/base.tar" "${APT_SOURCES:-/etc/apt/sources.list.d/debian.sources}"
    podman import --quiet --change "ENV PATH=/usr/local/bin:/usr/bin:/bin" "$work/base.tar" "$BASE"
  fi
fi
buildah bud --quiet --runtime runc --layers --network=host --pull-never --build-arg "BASE=$BASE" \
  --build-arg "TEMPLATES=${TEMPLATES:-skip}" ${PIP_CERT:+--secret "id=cacert,src=$PIP_CERT"} -t "$image" .
size=$(podman image inspect --format '{{.Size}}' "$image")
echo "The image is $((size / 1000000)) MB."
[ "$size" -le 1200000000 ]

in_podman() {
  podman --runtime runc run --rm --pull=never --ulimit nofile=1024:1024 --ulimit nproc=1024:1024 \
    --user 1234:1234 --read-only --read-only-tmpfs=false --network none --cap-drop all --env "$one_day" "$@"
}
if [ -n "$data" ]; then
  cp -rL --no-preserve=mode "$data" "$work/in/data"
else
  in_podman -v "$work/in:/in" --entrypoint epiloc "$image" simulate /in/data --patients 1 --controls 1
fi
for level in participant group; do
  in_podman -v "$work/in/data:/data:ro" -v "$work/podman:/out" "$image" /data /out "$level"
done
in_podman --entrypoint python "$image" -c 'import bids_epiloc.export.dicom.exporting'  # the dicom extra is there
if [ -n "$raw" ]; then
  cp -rL --no-preserve=mode "$raw" "$work/in/raw"
  in_podman -v "$work/in/raw:/data:ro" -v "$work/raw:/out" "$image" /data /out participant --task-id "$3"
fi

podman save --quiet --format docker-archive -o "$work/image.tar" "$image"
apptainer --silent build --sandbox "$work/sandbox" "docker-archive:$work/image.tar"
for level in participant group; do
  runuser -u nobody -- env HOME="$work/home" PATH="$PATH" apptainer run --containall --net --network none --env "$one_day" \
    -B "$work/in/data:/data:ro" -B "$work/apptainer:/out" "$work/sandbox" /data /out "$level"
done

test -s "$work/podman/group/report.html"
diff -rq "$work/podman" "$work/apptainer"
echo "Podman and Apptainer wrote the same files."
