// The page's labels, and what the mouse, the fingers and the keys do.

const SLOP = 8; // px that a finger may slip and still tap

function child(parent, tag, text) {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text }));
}

for (const note of flight.notes) child(element("notes"), "div", note);
for (const mark of marks) {
  mark.button = child(element(mark.event ? "events" : "outcome"), "button", `${mark.time.toFixed(2)} s · ${mark.text}`);
  mark.button.onclick = () => seek(mark.time);
}
element("plots").style.setProperty("--panels", flight.panels.length);
for (const panel of flight.panels) {
  panel.key = Object.assign(child(element("plots"), "div", ""), { className: "key" });
  panel.key.style.left = `${MARGIN.l}px`;
  child(panel.key, "b", panel.label);
  panel.curves.forEach((curve, index, all) => {
    const label = child(panel.key, "span", curve.name);
    label.style.color = COLOURS[index % COLOURS.length];
    curve.show = (value) => {
      if (all.length <= 3) label.textContent = `${all.length > 1 ? curve.name : ""} ${(Math.round(10 * value) / 10).toFixed(1)}`;
    };
  });
}

function playOrPause() {
  change({ playing: !player.playing });
  seek(player.now < end ? player.now : start);
}

const zoomBy = (factor) => change({ zoom: clamp(player.zoom * factor, 0.2, 500) });

Object.assign(element("slider"), { min: start, max: end, oninput: (event) => seek(+event.target.value) });
element("play").onclick = playOrPause;
element("camera").onchange = () => {
  const [bearing, elevation] = CAMERAS[element("camera").value];
  change({ bearing, elevation, zoom: 1 });
};

// In the view, one pointer turns the camera and two zoom.
const pointers = new Map();
const pointOf = (event) => [event.clientX, event.clientY];
element("view").onpointerdown = (event) => {
  if (event.target.closest("#marks")) return;
  element("view").setPointerCapture(event.pointerId);
  pointers.set(event.pointerId, pointOf(event));
};
element("view").onpointermove = (event) => {
  const before = pointers.get(event.pointerId);
  if (!before) return;
  const now = pointOf(event);
  const other = [...pointers.values()].find((point) => point !== before);
  pointers.set(event.pointerId, now);
  if (other) {
    const gap = (point) => Math.max(SLOP, Math.hypot(...sub(point, other)));
    zoomBy(gap(before) / gap(now));
  } else {
    const [right, down] = sub(now, before);
    change({ bearing: player.bearing + 0.4 * right, elevation: clamp(player.elevation + 0.4 * down, -88, 88) });
  }
};
element("view").onpointerup = element("view").onpointercancel = (event) => pointers.delete(event.pointerId);

// By distance, not by event: a trackpad sends many small ones. It sends a pinch with ctrlKey.
element("view").addEventListener("wheel", (event) => {
  if (event.target.closest("#events") && !event.ctrlKey) return;
  event.preventDefault();
  const pixels = event.deltaY * (event.deltaMode === event.DOM_DELTA_PIXEL ? 1 : 33);
  zoomBy(Math.exp(clamp(pixels * (event.ctrlKey ? 0.01 : 0.0014), -0.2, 0.2)));
}, { passive: false });

// On the plots, a finger moves the time only by a tap or a sideways drag: up and down it scrolls.
let press = null;

function seekUnder({ clientX }) {
  const { left, width } = element("plots").getBoundingClientRect();
  seek(start + ((end - start) * (clientX - left - MARGIN.l)) / (width - MARGIN.l - MARGIN.r));
}

element("plots").onpointerdown = (event) => {
  press = event.isPrimary ? { from: pointOf(event), seeking: event.pointerType === "mouse" } : null;
  element("plots").setPointerCapture(event.pointerId);
  if (press?.seeking) seekUnder(event);
};
element("plots").onpointermove = (event) => {
  if (!press) return;
  const [across, along] = sub(pointOf(event), press.from).map(Math.abs);
  press.seeking ||= across > Math.max(SLOP, along);
  if (press.seeking) seekUnder(event);
};
element("plots").onpointerup = (event) => {
  if (press && Math.hypot(...sub(pointOf(event), press.from)) <= SLOP) seekUnder(event);
  press = null;
};
element("plots").onpointercancel = () => {
  press = null;
};

// These work whatever has the focus. Enter still presses a button, and up and down choose in a list.
const KEYS = {
  ArrowLeft: () => seek(player.now - 0.1),
  ArrowRight: () => seek(player.now + 0.1),
  " ": (event) => event.repeat || playOrPause(),
  "+": () => zoomBy(1 / 1.15),
  "=": () => zoomBy(1 / 1.15),
  "-": () => zoomBy(1.15),
};
document.onkeydown = document.onkeyup = (event) => {
  if (!KEYS[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault(); // on release too, which is when space presses a button
  if (event.type === "keydown") KEYS[event.key](event);
};

// Also draws first. A notebook's frame may have no size until it is scrolled into view.
const resizes = new ResizeObserver(() => {
  if (!element("side").clientHeight) return;
  drawCharts();
  change({});
});
for (const id of ["plots", "view"]) resizes.observe(element(id));
element("camera").onchange();
