// The clock, the camera, the plots and the controls. Text from files only ever goes into textContent.

const element = (id) => document.getElementById(id);
const flight = JSON.parse(element("flight").textContent);
const { time, shape, marks } = flight;
const [start, end] = [time[0], time.at(-1)];
const places = flight.position.map(([north, east, up]) => [east, north, up]);
const curves = new Map(flight.panels.flatMap((panel) => panel.curves.map((curve) => [curve.channel, curve])));
const corners = shape.pieces.flatMap((piece) => piece.corners.flat());
const size = 2 * Math.max(shape.nose, ...corners.map((corner) => Math.hypot(...corner)));
const [low, high] = [Math.min, Math.max].map((pick) => places.reduce((a, b) => a.map((x, i) => pick(x, b[i]))));

// Each camera's bearing from the aircraft's track, and its elevation, in degrees.
const CAMERAS = { ahead: [-32, 17], behind: [192, 12], side: [-90, 4], above: [180, 88], path: [-65, 16] };
const COLOURS = ["#1f6fb4", "#e07b00", "#2a9446", "#c62f2f", "#8a5fbf", "#8c564b", "#d659ab", "#66707a"];
const MARGIN = { l: 46, r: 10, t: 0, b: 26 };
const player = { now: start, playing: false, bearing: 0, elevation: 0, zoom: 1, last: 0, due: false };

// The samples on either side of a time, which may be any distance apart.
function locate(when) {
  let [before, after] = [0, time.length - 1];
  while (after - before > 1) {
    const middle = (before + after) >> 1;
    if (time[middle] <= when) before = middle;
    else after = middle;
  }
  return [before, after, clamp((when - time[before]) / (time[after] - time[before] || 1), 0, 1)];
}

function placeAt(when) {
  const [before, after, share] = locate(when);
  return mix(places[before], places[after], share);
}

function attitudeAt(when) {
  const [before, after, share] = locate(when);
  const [a, b] = [flight.attitude[before], flight.attitude[after]];
  return unit(mix(a, scaled(b, dot(a, b) < 0 ? -1 : 1), share));
}

// The events that have fired; a last mark may be the flight's ending.
const segmentAt = (when) => Math.min(marks.filter((mark) => mark.time <= when).length, flight.losses.length - 1);

function valueAt(channel, when) {
  const [before, after, share] = locate(when);
  const { values, wraps } = curves.get(channel);
  const jumps = wraps && Math.abs(values[after] - values[before]) > 180;
  return values[before] + (jumps ? Math.round(share) : share) * (values[after] - values[before]);
}

// Over a few seconds, so that the camera does not shake with the aircraft.
function trackAt(when, span) {
  const travel = add(sub(placeAt(when + span), placeAt(when - span)), inWorld([size, 0, 0], attitudeAt(start)));
  return Math.atan2(travel[0], travel[1]);
}

function lensAt(when) {
  const whole = element("camera").value === "path";
  const { clientWidth, clientHeight } = element("view");
  const extent = whole ? Math.hypot(...sub(high, low)) + size : size;
  const distance = 1.3 * extent * player.zoom * Math.max(1, (1.15 * clientHeight) / clientWidth);
  const azimuth = trackAt(when, whole ? Infinity : 2) + (player.bearing * Math.PI) / 180;
  const target = whole ? mix(low, high, 0.5) : placeAt(when);
  const aboveGround = Math.asin(clamp((0.02 * size - target[2]) / distance, -1, 0.5));
  return new Lens(target, distance, azimuth, Math.max((player.elevation * Math.PI) / 180, aboveGround));
}

// The leftmost and rightmost points of what is left after some events.
const knownTips = [];
function wingTips(segment) {
  return knownTips[segment] ??= [-1, 1].map((side) => {
    const faces = shape.pieces.flatMap((piece) => pieceParts(piece, flight.losses[segment], () => 0).faces);
    const outward = ([x, y]) => side * y - 0.01 * x;
    return faces.flatMap((face) => face.corners).reduce((a, b) => (outward(b) > outward(a) ? b : a), [0, 0, 0]);
  });
}

function drawScene(when) {
  const lens = lensAt(when);
  const [place, attitude] = [placeAt(when), attitudeAt(when)];
  const losses = flight.losses[segmentAt(when)];
  const angleOf = (name) => (curves.has(`${name}_rad`) ? (valueAt(`${name}_rad`, when) * Math.PI) / 180 : 0);
  const parts = shape.pieces.map((piece) => pieceParts(piece, losses, angleOf));
  const enlarged = Math.max(1, Math.round(lens.distance / (9 * size)));
  const carried = (point) => add(place, inWorld(scaled(point, enlarged), attitude));
  const faces = [...bodyFaces(shape, losses), ...parts.flatMap((part) => part.faces)];

  const stride = Math.ceil(time.length / 1500);
  const flown = places.slice(0, locate(when)[0] + 1).filter((_, n, all) => n % stride === 0 || n > all.length - 200);
  // A wake from each end of the wing shows the roll.
  const recent = Array.from({ length: 150 }, (_, n) => Math.max(start, when - n * 0.02 * Math.sqrt(enlarged)));
  const wakes = [0, 1].map((side) => recent.map((then) => (
    add(placeAt(then), inWorld(scaled(wingTips(segmentAt(then))[side], enlarged), attitudeAt(then)))
  )));
  Plotly.react("scene", [
    lens.lines(wakes, { color: "#ffffff", width: 3 }),
    lens.lines([[...flown, place]], { color: COLOURS[0], width: 4 }),
    lens.lines(parts.map((part) => part.gone.map(carried)), { color: COLOURS[3], width: 4 }),
    lens.solid(faces.map((face) => ({ ...face, corners: face.corners.map(carried) }))),
  ], lens.layout(), { displayModeBar: false, responsive: true });
  lens.paintWorld(element("world"), [...flown, place], size / 2);
  const speed = curves.has("airspeed_m_s") ? `, ${valueAt("airspeed_m_s", when).toFixed(1)} m/s` : "";
  element("readout").textContent = `${place[2].toFixed(0)} m${speed}${enlarged > 1 ? `; drawn ${enlarged} times its size` : ""}`;
}

function drawCharts() {
  const count = flight.panels.length;
  const height = element("side").clientHeight - MARGIN.b;
  const layout = {
    margin: MARGIN, showlegend: false, font: { size: 10, family: "system-ui, sans-serif" },
    xaxis: { range: [start, end], anchor: `y${count > 1 ? count : ""}`, ticksuffix: " s", zeroline: false },
    shapes: marks.map(({ time }) => ({
      type: "line", x0: time, x1: time, yref: "paper", y0: 0, y1: 1, line: { color: COLOURS[3], width: 1, dash: "dot" },
    })),
  };
  const traces = flight.panels.flatMap((panel, n) => {
    const all = panel.curves.flatMap((curve) => curve.values);
    const [least, most] = [Math.min, Math.max].map((pick) => all.reduce((a, b) => pick(a, b)));
    const pad = Math.max(0.08 * (most - least), 0.5);
    const heading = Math.min(panel.key.offsetHeight + 7, (0.6 * height) / count);
    const domain = [1 - (n + 1) / count, 1 - n / count - heading / height];
    layout[`yaxis${n ? n + 1 : ""}`] = { domain, range: [least - pad, most + pad], nticks: 4, zerolinecolor: "#ccc" };
    panel.key.style.top = `${(n * height) / count + 5}px`;
    return panel.curves.map(({ values, wraps }, index) => ({
      x: time, y: values.map((y, i) => (wraps && Math.abs(y - values[i - 1]) > 300 ? null : y)),
      yaxis: `y${n ? n + 1 : ""}`, mode: "lines", line: { width: 1.4, color: COLOURS[index % COLOURS.length] },
    }));
  });
  Plotly.newPlot("charts", traces, layout, { staticPlot: true });
}

function draw(stamp) {
  player.due = false;
  if (player.playing) {
    // By the wall clock, so that a slow machine drops frames and keeps time.
    player.now = clamp(player.now + (element("speed").value * Math.max(0, stamp - player.last)) / 1000, start, end);
    player.last = stamp;
    player.playing = player.now < end;
  }
  const { now } = player;
  drawScene(now);
  const x = MARGIN.l + ((now - start) / (end - start || 1)) * (element("side").clientWidth - MARGIN.l - MARGIN.r);
  Object.assign(element("cursor").style, { left: `${x}px`, top: 0, bottom: `${MARGIN.b}px` });
  for (const [channel, curve] of curves) curve.show(valueAt(channel, now));
  marks.forEach((mark) => mark.button.classList.toggle("past", mark.time <= now));
  element("slider").value = now;
  element("clock").textContent = `${now.toFixed(2)} s`;
  element("play").textContent = player.playing ? "Pause" : "Play";
  if (player.playing) change({});
}

function change(settings) {
  Object.assign(player, settings);
  if (!player.due) requestAnimationFrame(draw);
  player.due = true;
}

const seek = (when) => change({ now: clamp(when, start, end), last: performance.now() });

function child(parent, tag, text) {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text }));
}

function onDrag(target, moved) {
  target.onpointerdown = (event) => {
    if (event.target.closest("#marks")) return;
    target.setPointerCapture(event.pointerId);
    moved(event);
  };
  target.onpointermove = (event) => target.hasPointerCapture(event.pointerId) && moved(event);
}

for (const note of flight.notes) child(element("notes"), "div", note);
for (const mark of marks) {
  mark.button = child(element("marks"), "button", `${mark.time.toFixed(2)} s · ${mark.text}`);
  mark.button.onclick = () => seek(mark.time);
}
for (const panel of flight.panels) {
  panel.key = Object.assign(child(element("side"), "div", ""), { className: "key" });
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
Object.assign(element("slider"), { min: start, max: end, oninput: (event) => seek(+event.target.value) });
element("play").onclick = () => {
  change({ playing: !player.playing });
  seek(player.now < end ? player.now : start);
};
element("camera").onchange = () => {
  const [bearing, elevation] = CAMERAS[element("camera").value];
  change({ bearing, elevation, zoom: 1 });
};
onDrag(element("view"), ({ movementX, movementY }) => change({
  bearing: player.bearing + 0.4 * movementX, elevation: clamp(player.elevation + 0.4 * movementY, -88, 88),
}));
onDrag(element("side"), ({ clientX }) => {
  const { left, width } = element("side").getBoundingClientRect();
  seek(start + ((end - start) * (clientX - left - MARGIN.l)) / (width - MARGIN.l - MARGIN.r));
});
element("view").addEventListener("wheel", (event) => {
  if (event.target.closest("#marks")) return;
  event.preventDefault();
  change({ zoom: clamp(player.zoom * 1.15 ** Math.sign(event.deltaY), 0.2, 500) });
}, { passive: false });
document.onkeydown = (event) => {
  if (event.target.closest("button, select")) return;
  const step = { ArrowLeft: -0.1, ArrowRight: 0.1 }[event.key];
  if (step) seek(player.now + step);
  else if (event.key === " ") element("play").click();
  else return;
  event.preventDefault();
};
// Also draws first. A notebook's frame may have no size until it is scrolled into view.
new ResizeObserver(() => {
  if (!element("side").clientHeight) return;
  drawCharts();
  change({});
}).observe(element("side"));
element("camera").onchange();
