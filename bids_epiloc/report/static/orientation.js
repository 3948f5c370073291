// The switch for radiological orientation. A picture that has both forms carries the other one in data-other.
document.getElementById("radiological").addEventListener("change", () => {
  for (const image of document.querySelectorAll("img[data-other]")) {
    [image.src, image.dataset.other] = [image.dataset.other, image.src];
  }
});
