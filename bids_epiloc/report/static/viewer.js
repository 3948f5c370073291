// The candidates in NiiVue. The viewer moves into the candidate that it shows, so that a map never stands over
// another's time course. Without WebGL 2 it stays hidden, and the still pictures carry everything.
(async () => {
  if (!document.createElement("canvas").getContext("webgl2")) return;
  const box = document.getElementById("viewer");
  const control = (name) => document.getElementById(`viewer-${name}`);
  const [candidate, under, plane, threshold] = ["candidate", "under", "plane", "threshold"].map(control);
  const radiological = document.getElementById("radiological");
  const panels = [...document.querySelectorAll("details.candidate")];
  box.hidden = false;
  document.getElementById("no-viewer").hidden = true;

  const viewer = new niivue.Niivue({
    backColor: [0, 0, 0, 1],
    fontColor: [1, 1, 1, 1],
    crosshairColor: [0.34, 0.71, 0.91, 0.7],
    crosshairGap: 12,
    crosshairWidth: 0.4,
    dragAndDropEnabled: false,
    isRadiologicalConvention: radiological.checked,
    showAllOrientationMarkers: true,
    fontMinPx: 18,
    tileMargin: 22,
    multiplanarPadPixels: 30,
    multiplanarLayout: niivue.MULTIPLANAR_TYPE.ROW,
    multiplanarShowRender: niivue.SHOW_RENDER.NEVER,
    onLocationChange: ({ mm: [x, y, z] }) => {
      const side = Math.abs(x) < 1 ? "midline" : x < 0 ? "left" : "right";
      const distance = ({ mni }) => Math.hypot(mni[0] - x, mni[1] - y, mni[2] - z);
      const [nearest] = (data.contacts?.points ?? []).filter((own) => distance(own) < 3).sort((a, b) => distance(a) - distance(b));
      const contact = nearest ? `, contact ${nearest.name}` : "";
      control("position").textContent = `MNI ${[x, y, z].map(Math.round).join(", ")} (${side})${contact}`;
    },
  });
  await viewer.attachToCanvas(box.querySelector("canvas"));
  viewer.addColormap("candidate", { R: [213, 213, 255], G: [94, 94, 225], B: [0, 0, 80], A: [0, 255, 255], I: [0, 1, 255] });
  viewer.addColormap("damage", { R: [0, 0, 230], G: [0, 220, 140], B: [0, 160, 200], A: [0, 255, 255], I: [0, 127, 255] });
  viewer.addColormap("contacts", { R: [0, 0, 0], G: [50, 50, 50], B: [255, 255, 255], A: [0, 255, 255], I: [0, 1, 255] });

  const load = (base64, options) => {
    const bytes = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
    return niivue.NVImage.loadFromUrl({ url: bytes.buffer, name: "image.nii.gz", ...options });
  };
  const anatomy = await load(data.anatomy, { colormap: "gray", cal_min: 0, cal_max: 290 });
  const damage = data.damage && (await load(data.damage, { colormap: "damage", cal_min: 0, cal_max: 2 }));
  const contacts = data.contacts && (await load(data.contacts.image, { colormap: "contacts", cal_min: 0.5, cal_max: 1 }));
  viewer.addVolume(anatomy);
  let map = null;

  function moveTo(mni) {
    viewer.scene.crosshairPos = viewer.mm2frac(mni);
    viewer.createOnLocationChange();
    viewer.drawScene();
  }

  function applyThreshold() {
    const { step, high } = data.overlays[candidate.value];
    Object.assign(map, { cal_min: threshold.value / step, cal_max: high / step });
    control("low").textContent = Number(threshold.value).toFixed(1);
    control("high").textContent = high.toFixed(1);
    viewer.updateGLVolume();
  }

  // The anatomy always stays at the bottom, since NiiVue draws every layer on the grid of the first.
  async function draw(isNewCandidate) {
    const key = candidate.value;
    const { image, peak, run, low, high } = data.overlays[key];
    const bold = under.value === "bold" && (await load(data.bold[run], { colormap: "gray", cal_min: 0, cal_max: 290 }));
    const loaded = await load(image, { colormap: "candidate", cal_min: 1, cal_max: 250 });
    if (key !== candidate.value) return; // another was chosen meanwhile
    map = loaded;
    while (viewer.volumes.length > 1) viewer.removeVolumeByIndex(1);
    anatomy.opacity = bold ? 0 : 1;
    for (const layer of [bold, map, damage, contacts]) if (layer) viewer.addVolume(layer);
    if (isNewCandidate) {
      Object.assign(threshold, { min: Math.min(2, low), max: 0.95 * high }).value = low;
      moveTo(peak);
    }
    applyThreshold();
    Object.assign(box.dataset, { shown: key, under: under.value });
  }

  function show(panel) {
    for (const other of panels) other.open = other === panel;
    candidate.value = panel.dataset.key;
    control("statistic").textContent = panel.dataset.statistic;
    panel.querySelector("summary").after(box);
    return draw(true);
  }

  candidate.addEventListener("input", () => {
    show(panels.find((panel) => panel.dataset.key === candidate.value));
    candidate.focus({ preventScroll: true });
    box.parentElement.scrollIntoView({ block: "start" });
  });
  for (const panel of panels) {
    panel.addEventListener("toggle", () => {
      if (!panel.open || panel.contains(box)) return;
      show(panel);
      panel.scrollIntoView({ block: "start" });
    });
  }
  for (const link of document.querySelectorAll("a[data-mni]")) {
    link.addEventListener("click", () => moveTo(link.dataset.mni.split(",").map(Number)));
  }
  under.addEventListener("input", () => draw(false));
  threshold.addEventListener("input", applyThreshold);
  plane.addEventListener("input", () => viewer.setSliceType(Number(plane.value)));
  radiological.addEventListener("change", () => viewer.setRadiologicalConvention(radiological.checked));
  await show(panels.find((panel) => panel.open) ?? panels[0]);
})();
