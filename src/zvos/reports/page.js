const MASK = [255, 45, 110], TRUTH = [40, 220, 90], OPACITY = 0.4, MILLISECONDS = 90;
const byName = new Intl.Collator(undefined, { numeric: true }).compare;

// Published rows have a body of their own, and so stay apart. Empty cells go last either way.
function sortBy(heading) {
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const order = (first, second) => {
    const [a, b] = [first, second].map((row) => row.cells[heading.cellIndex]);
    if (!a.textContent || !b.textContent) return !a.textContent - !b.textContent;
    return sign * ("value" in a.dataset ? a.dataset.value - b.dataset.value : byName(a.textContent, b.textContent));
  };
  for (const body of heading.closest("table").tBodies) body.append(...[...body.rows].sort(order));
}

async function load(address) {
  if (!address) return null;
  const image = new Image();
  image.src = address;
  await image.decode();
  const context = new OffscreenCanvas(image.width, image.height).getContext("2d", { willReadFrequently: true });
  context.drawImage(image, 0, 0);
  return context.getImageData(0, 0, image.width, image.height);
}

// Outline the mask just inside its edge, and tint the rest of it.
function paint(picture, mask, colour, opacity) {
  const row = 4 * picture.width;
  for (let i = 0; i < mask.data.length; i += 4) {
    if (!mask.data[i]) continue;
    const weight = [i - 4, i + 4, i - row, i + row].some((near) => mask.data[near] === 0) ? 1 : opacity;
    colour.forEach((level, channel) => (picture.data[i + channel] += weight * (level - picture.data[i + channel])));
  }
}

function startPlayer(clips) {
  const [chooser, play, time, outline] = ["clip", "play", "time", "outline"].map((id) => document.getElementById(id));
  const panes = [...document.querySelectorAll("#player figure")];
  const menus = [...document.querySelectorAll("#player figure select")];
  let timer = null, latest = 0;

  async function show() {
    const turn = ++latest, frame = clips[chooser.selectedIndex].frames[time.value];
    const chosen = menus.map((menu) => menu.selectedIndex);
    const addresses = [frame.image, frame.truth, ...chosen.map((method) => frame.masks[method])];
    const [image, truth, ...masks] = await Promise.all(addresses.map(load));
    if (turn !== latest) return;
    const captions = [frame.name, ...chosen.map((method) => `J ${frame.j[method].toFixed(1)}`)];
    panes.forEach((pane, number) => {
      const canvas = pane.querySelector("canvas"), picture = new ImageData(image.data.slice(), image.width);
      if (number && masks[number - 1]) paint(picture, masks[number - 1], MASK, OPACITY);
      if (number && truth && outline.checked) paint(picture, truth, TRUTH, 0);
      [canvas.width, canvas.height] = [image.width, image.height];
      canvas.getContext("2d").putImageData(picture, 0, 0);
      pane.querySelector("output").value = captions[number];
    });
  }

  function open() {
    const clip = clips[chooser.selectedIndex];
    menus.forEach((menu, side) => {
      const before = clip.methods.indexOf(menu.selectedOptions[0]?.textContent);
      menu.replaceChildren(...clip.methods.map((name) => new Option(name)));
      menu.selectedIndex = before >= 0 ? before : (clip.baseline + side) % clip.methods.length;
    });
    [time.max, time.value] = [clip.frames.length - 1, 0];
    show();
  }

  function step() {
    time.value = (time.valueAsNumber + 1) % (Number(time.max) + 1);
    show();
  }

  play.onclick = () => {
    timer = timer ? clearInterval(timer) : setInterval(step, MILLISECONDS);
    play.textContent = timer ? "Pause" : "Play";
  };
  chooser.replaceChildren(...clips.map((clip) => new Option(clip.name)));
  chooser.onchange = open;
  for (const control of [time, outline, ...menus]) control.oninput = show;
  open();
}

for (const button of document.querySelectorAll("th button")) button.onclick = () => sortBy(button.parentElement);
const clips = JSON.parse(document.getElementById("clips").textContent);
if (clips.length) startPlayer(clips);
