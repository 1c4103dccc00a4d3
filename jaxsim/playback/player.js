// The clock, the camera and the plots. Text from files only ever goes into textContent.

const element = (id) => document.getElementById(id);
const flight = JSON.parse(element("flight").textContent);
const { time, shape, marks } = flight;
const events = marks.filter((mark) => mark.event);
const start = time[0];
const end = time.at(-1);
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
  let before = 0;
  let after = time.length - 1;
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
  const a = flight.attitude[before];
  const b = flight.attitude[after];
  return unit(mix(a, scaled(b, dot(a, b) < 0 ? -1 : 1), share));
}

// The row of the losses that holds at a time.
const segmentAt = (when) => flight.knots.filter((knot) => knot <= when).length;

function valueAt(channel, when) {
  const [before, after, share] = locate(when);
  const { values, wraps } = curves.get(channel);
  const jumps = wraps && Math.abs(values[after] - values[before]) > 180;
  return values[before] + (jumps ? Math.round(share) : share) * (values[after] - values[before]);
}

// In rad from north. The nose decides for an aircraft that stands still.
function trackOver(from, to) {
  const [east, north] = add(sub(placeAt(to), placeAt(from)), inWorld([size, 0, 0], attitudeAt(from)));
  return Math.atan2(east, north);
}

// The heading that the camera follows, at each sample. The track itself reverses twice in a loop.
// So steep flight hardly turns the camera, and over the top it follows the track's line either way.
function smoothHeadings() {
  const SPAN = 1; // s each way, so that the camera does not shake with the aircraft
  const LAG = 0.3; // s
  const MOST_RATE = Math.PI / 2; // rad/s
  let heading = trackOver(start, start + SPAN);
  return time.map((when, n) => {
    const legs = [sub(places[n], placeAt(when - SPAN)), sub(placeAt(when + SPAN), places[n])];
    const [east, north] = add(...legs);
    const level = Math.hypot(east, north) / (Math.hypot(...legs[0]) + Math.hypot(...legs[1]) + size);
    const upright = inWorld([0, 0, -1], flight.attitude[n])[2] > 0.5;
    const period = upright ? 2 * Math.PI : Math.PI;
    const apart = Math.atan2(east, north) - heading;
    const error = apart - period * Math.round(apart / period);
    const interval = when - (time[n - 1] ?? when);
    const turn = error * Math.min(1, (level ** 2 * interval) / LAG);
    heading += clamp(turn, -MOST_RATE * interval, MOST_RATE * interval);
    return heading;
  });
}

const headings = smoothHeadings();

function headingAt(when) {
  const [before, after, share] = locate(when);
  return headings[before] + share * (headings[after] - headings[before]);
}

function lensAt(when) {
  const whole = element("camera").value === "path";
  const { clientWidth, clientHeight } = element("view");
  const extent = whole ? Math.hypot(...sub(high, low)) + size : size;
  const distance = 1.3 * extent * player.zoom * Math.max(1, (1.15 * clientHeight) / clientWidth);
  const azimuth = (whole ? trackOver(start, end) : headingAt(when)) + (player.bearing * Math.PI) / 180;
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
  const place = placeAt(when);
  const attitude = attitudeAt(when);
  const losses = flight.losses[segmentAt(when)];
  const angleOf = (name) => (curves.has(`${name}_rad`) ? (valueAt(`${name}_rad`, when) * Math.PI) / 180 : 0);
  const parts = shape.pieces.map((piece) => pieceParts(piece, losses, angleOf));
  const enlarged = Math.max(1, Math.round(lens.distance / (9 * size)));
  const carried = (point) => add(place, inWorld(scaled(point, enlarged), attitude));
  const faces = [...bodyFaces(shape, losses), ...parts.flatMap((part) => part.faces)]
    .map((face) => ({ ...face, corners: face.corners.map(carried) }));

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
    lens.solid(faces),
  ], lens.layout(), { displayModeBar: false, responsive: true });
  lens.paintWorld(element("world"), [...flown, place], size / 2);
  lens.paintShadow(element("world"), faces, 0.4 / (1 + Math.max(0, place[2]) / (10 * size * enlarged)));
  const speed = curves.has("airspeed_m_s") ? `, ${valueAt("airspeed_m_s", when).toFixed(1)} m/s` : "";
  element("readout").textContent = `${place[2].toFixed(0)} m${speed}${enlarged > 1 ? `; drawn ${enlarged} times its size` : ""}`;
}

function drawCharts() {
  const count = flight.panels.length;
  const height = element("plots").clientHeight - MARGIN.b;
  const layout = {
    margin: MARGIN, showlegend: false, font: { size: 10, family: "system-ui, sans-serif" },
    xaxis: { range: [start, end], anchor: `y${count > 1 ? count : ""}`, ticksuffix: " s", zeroline: false },
    shapes: marks.map(({ time, event }) => ({
      type: "line", x0: time, x1: time, yref: "paper", y0: 0, y1: 1,
      line: { color: event ? COLOURS[3] : COLOURS[7], width: 1, dash: "dot" },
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

// Only when it changes, so that the list can still be scrolled by hand.
function showLatestEvent(event) {
  if (event === player.latest) return;
  player.latest = event;
  const list = element("events");
  const { offsetTop, offsetHeight } = event.button;
  list.scrollTop = Math.min(offsetTop, Math.max(list.scrollTop, offsetTop + offsetHeight - list.clientHeight));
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
  const x = MARGIN.l + ((now - start) / (end - start || 1)) * (element("plots").clientWidth - MARGIN.l - MARGIN.r);
  Object.assign(element("cursor").style, { left: `${x}px`, top: 0, bottom: `${MARGIN.b}px` });
  for (const [channel, curve] of curves) curve.show(valueAt(channel, now));
  marks.forEach((mark) => mark.button.classList.toggle("past", mark.time <= now));
  showLatestEvent(events.findLast((event) => event.time <= now) ?? events[0]);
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
