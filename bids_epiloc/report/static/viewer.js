// The candidates in NiiVue. Without WebGL 2 the viewer stays hidden, and the still pictures carry everything.
(async () => {
  if (!document.createElement("canvas").getContext("webgl2")) return;
  const [box, candidate, plane, position] = ["", "-candidate", "-plane", "-position"].map((name) =>
    document.getElementById(`viewer${name}`));
  box.hidden = false;
  document.getElementById("no-viewer").hidden = true;

  const viewer = new niivue.Niivue({
    backColor: [0, 0, 0, 1],
    fontColor: [1, 1, 1, 1],
    crosshairColor: [0.34, 0.71, 0.91, 0.7],
    crosshairGap: 12,
    crosshairWidth: 0.4,
    dragAndDropEnabled: false,
    isRadiologicalConvention: false,
    showAllOrientationMarkers: true,
    fontMinPx: 18,
    tileMargin: 22,
    multiplanarPadPixels: 30,
    multiplanarLayout: niivue.MULTIPLANAR_TYPE.ROW,
    multiplanarShowRender: niivue.SHOW_RENDER.NEVER,
    onLocationChange: ({ mm: [x, y, z] }) => {
      const side = Math.abs(x) < 1 ? "midline" : x < 0 ? "left" : "right";
      position.textContent = `MNI ${[x, y, z].map(Math.round).join(", ")} (${side})`;
    },
  });
  await viewer.attachToCanvas(box.querySelector("canvas"));
  viewer.addColormap("candidate", { R: [213, 213, 255], G: [94, 94, 225], B: [0, 0, 80], A: [0, 255, 255], I: [0, 1, 255] });

  const load = (base64, options) => {
    const bytes = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
    return niivue.NVImage.loadFromUrl({ url: bytes.buffer, name: "image.nii.gz", ...options });
  };

  async function show() {
    const { image, peak } = data.overlays[candidate.value];
    const overlay = await load(image, { colormap: "candidate", cal_min: 40, cal_max: 100 });
    if (viewer.volumes.length > 1) viewer.removeVolumeByIndex(1);
    viewer.addVolume(overlay);
    viewer.scene.crosshairPos = viewer.mm2frac(peak);
    viewer.createOnLocationChange();
    viewer.drawScene();
    box.dataset.shown = candidate.value;
  }

  viewer.addVolume(await load(data.background, { colormap: "gray", cal_min: 0, cal_max: 290 }));
  candidate.addEventListener("input", show);
  plane.addEventListener("input", () => viewer.setSliceType(Number(plane.value)));
  await show();
})();
