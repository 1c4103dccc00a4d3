// The 3-D view: plotly traces for one instant. World axes are east, north, up.

const add = (a, b) => a.map((x, i) => x + b[i]);
const sub = (a, b) => a.map((x, i) => x - b[i]);
const scaled = (a, factor) => a.map((x) => x * factor);
const dot = (a, b) => a.reduce((sum, x, i) => sum + x * b[i], 0);
const cross = ([a, b, c], [x, y, z]) => [b * z - c * y, c * x - a * z, a * y - b * x];
const unit = (a) => scaled(a, 1 / (Math.hypot(...a) || 1));
const mix = (a, b, share) => a.map((x, i) => x + share * (b[i] - x));
const clamp = (x, low, high) => Math.min(high, Math.max(low, x));

function rotated(point, [x, y, z, w]) {
  const twice = scaled(cross([x, y, z], point), 2);
  return add(add(point, scaled(twice, w)), cross([x, y, z], twice));
}

// Where a point in body axes lies from the aircraft, in world axes.
function inWorld(point, attitude) {
  const [north, east, down] = rotated(point, attitude);
  return [east, north, -down];
}

const PAINT = {
  skin: [200, 208, 220], moving: [244, 170, 52], torn: [214, 48, 48], glass: [44, 74, 112], tyre: [60, 62, 66],
};
// Half the thickness, in chords, at each share of the chord.
const PROFILES = {
  whole: [[0, 0], [0.08, 0.02], [0.35, 0.03], [1, 0]],
  front: [[0, 0], [0.11, 0.028], [0.49, 0.042], [1, 0.018]],
  flap: [[0, 0.046], [1, 0]],
};
// From nose to tail: the share of the length, and the radius.
const FUSELAGE = [[0, 0], [0.04, 0.3], [0.12, 0.62], [0.24, 0.92], [0.38, 1], [0.55, 0.95], [0.8, 0.66], [1, 0.4], [1, 0]];
const BALL = [[0, 0], [0.07, 0.5], [0.25, 0.87], [0.5, 1], [0.75, 0.87], [0.93, 0.5], [1, 0]];

// Skins rings of points, and returns the quadrilaterals.
function loft(rings, colour) {
  return rings.slice(1).flatMap((next, n) => next.map((_, i) => {
    const j = (i + 1) % next.length;
    return { corners: [rings[n][i], rings[n][j], next[j], next[i]], colour };
  }));
}

function spindle(stations, from, to, radius, colour, sides = 10) {
  const along = unit(sub(to, from));
  const across = unit(cross(along, Math.abs(along[0]) > 0.5 ? [0, 0, 1] : [1, 0, 0]));
  const up = cross(along, across);
  return loft(stations.map(([share, size]) => Array.from({ length: sides }, (_, i) => {
    const angle = (2 * Math.PI * i) / sides;
    const out = add(scaled(across, Math.cos(angle)), scaled(up, Math.sin(angle)));
    return add(mix(from, to, share), scaled(out, radius * size));
  })), colour);
}

function bodyFaces({ nose, tail, radius, wheels, fuselage }, losses) {
  const at = (share, z) => [nose + share * (tail - nose), 0, z * radius];
  return [
    ...spindle(FUSELAGE, at(0, 0), at(1, 0), radius, mix(PAINT.skin, PAINT.torn, losses[fuselage] ?? 0), 14),
    ...spindle(BALL, at(0.13, -0.5), at(0.38, -0.8), 0.58 * radius, PAINT.glass),
    ...wheels.flatMap(([x, y, z, size]) => [
      ...spindle(BALL, [x, y - size / 2, z], [x, y + size / 2, z], size, PAINT.tyre),
      ...spindle([[0, 1], [1, 1]], [x, 0, 0], [x, y, z], size / 6, PAINT.skin, 4),
    ]),
  ];
}

// A section is lost from its outer end. What is left is solid, and what is gone only an outline.
function pieceParts({ corners: [root, tip], normal, profile, sections, turns }, losses, angleOf) {
  const reach = ([index, from, to]) => clamp((1 - (losses[index] ?? 0) - from) / (to - from), 0, 1);
  const kept = Math.min(...sections.map(reach));
  const edge = (share) => [mix(root[0], tip[0], share), mix(root[1], tip[1], share)];
  const gone = kept < 1 ? [...edge(kept), tip[1], tip[0], edge(kept)[0]] : [];
  if (kept === 0) return { faces: [], gone };

  const angle = Object.entries(turns).reduce((sum, [name, gain]) => sum + gain * angleOf(name), 0);
  const pivot = profile === "flap" ? 0 : 0.3;
  const outline = [...PROFILES[profile], ...PROFILES[profile].map(([x, half]) => [x, -half]).reverse()];
  const ring = (share, thickness) => {
    const [leading, trailing] = edge(share);
    const chord = leading[0] - trailing[0];
    const aft = add([-Math.cos(angle), 0, 0], scaled(normal, Math.sin(angle)));
    const down = add([Math.sin(angle), 0, 0], scaled(normal, Math.cos(angle)));
    return outline.map(([x, half]) => add(
      mix(leading, trailing, pivot),
      scaled(add(scaled(aft, x - pivot), scaled(down, half * thickness)), chord),
    ));
  };
  const colour = Object.keys(turns).length ? PAINT.moving : PAINT.skin;
  const faces = loft([ring(0, 0), ring(0, 1), ring(kept, 1), ring(kept, 0)], colour);
  return { faces, gone };
}

// Turns world points into the scene's: about what the camera looks at, which is 3 units from it.
class Lens {
  static RANGE = 50;
  static HALF_ANGLE = Math.PI / 8; // plotly's

  constructor(target, distance, azimuth, elevation) {
    const flat = Math.cos(elevation);
    this.toEye = [flat * Math.sin(azimuth), flat * Math.cos(azimuth), Math.sin(elevation)];
    this.eye = add(target, scaled(this.toEye, distance));
    this.right = unit(cross([0, 0, 1], this.toEye));
    this.up = cross(this.toEye, this.right);
    Object.assign(this, { target, distance, elevation });
  }

  // What is far away slides along its line of sight to within the scene, and looks the same.
  place(point) {
    const ray = scaled(sub(point, this.eye), 3 / this.distance);
    return add(scaled(this.toEye, 3), scaled(ray, Math.min(1, (0.9 * Lens.RANGE) / Math.hypot(...ray))));
  }

  // How far a point is in front of the camera's near plane.
  depth(point) {
    return dot(sub(this.eye, point), this.toEye) - 0.05 * this.distance;
  }

  // Where a point in front of the camera falls on a canvas that fills the view.
  onCanvas(point, { width, height }) {
    const ray = sub(point, this.eye);
    const scale = -height / 2 / Math.tan(Lens.HALF_ANGLE) / dot(ray, this.toEye);
    return [width / 2 + scale * dot(ray, this.right), height / 2 - scale * dot(ray, this.up)];
  }

  // The parts of a path that are in front of the camera: the rest would be folded back into view.
  inFront(path) {
    const runs = [[]];
    path.forEach((point, n) => {
      const before = this.depth(path[n - 1] ?? point);
      const now = this.depth(point);
      if (before > 0 !== now > 0) runs.at(-1).push(mix(path[n - 1], point, before / (before - now)));
      if (now > 0) runs.at(-1).push(point);
      else if (before > 0) runs.push([]);
    });
    return runs.filter((run) => run.length);
  }

  lines(paths, line) {
    const runs = paths.flatMap((path) => this.inFront(path));
    const points = runs.flatMap((run) => [...run.map((point) => this.place(point)), null]);
    const [x, y, z] = [0, 1, 2].map((axis) => points.map((point) => point?.[axis] ?? null));
    return { type: "scatter3d", mode: "lines", x, y, z, line, hoverinfo: "skip" };
  }

  solid(faces) {
    const light = unit(add(this.toEye, [0.2, 0.2, 1.4]));
    const trace = { type: "mesh3d", x: [], y: [], z: [], i: [], j: [], k: [], facecolor: [], hoverinfo: "skip" };
    for (const { corners, colour } of faces) {
      const normal = unit(cross(sub(corners[2], corners[0]), sub(corners[3], corners[1])));
      const facing = Math.sign(dot(normal, sub(this.eye, corners[0])));
      const shade = `rgb(${scaled(colour, 0.68 + 0.42 * facing * dot(normal, light)).map((x) => Math.min(255, Math.round(x)))})`;
      const first = trace.x.length;
      for (const [x, y, z] of corners.map((corner) => this.place(corner))) {
        trace.x.push(x), trace.y.push(y), trace.z.push(z);
      }
      trace.i.push(first, first), trace.j.push(first + 1, first + 2), trace.k.push(first + 2, first + 3);
      trace.facecolor.push(shade, shade);
    }
    return { ...trace, lighting: { ambient: 1, diffuse: 0, specular: 0 } };
  }

  // Sky, ground and the track over it, on a canvas behind the scene: they are too far for its depth buffer.
  paintWorld(canvas, track, least) {
    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((x) => x * devicePixelRatio);
    const pen = Object.assign(canvas, { width, height }).getContext("2d");
    const focus = height / 2 / Math.tan(Lens.HALF_ANGLE);
    const horizon = height / 2 - focus * Math.tan(this.elevation);
    const fill = (from, to, ...colours) => {
      pen.fillStyle = pen.createLinearGradient(0, from, 0, to);
      colours.forEach((colour, n) => pen.fillStyle.addColorStop(n, colour));
      pen.fillRect(0, from < horizon ? 0 : Math.max(0, horizon), width, height);
    };
    const stroke = (paths, colour, thickness) => {
      pen.beginPath();
      for (const run of paths.flatMap((path) => this.inFront(path))) {
        for (const [n, point] of run.entries()) pen[n ? "lineTo" : "moveTo"](...this.onCanvas(point, canvas));
      }
      Object.assign(pen, { strokeStyle: colour, lineWidth: thickness * devicePixelRatio }).stroke();
    };
    fill(horizon - 0.6 * height, horizon, "#7fb1e6", "#e3eef8");
    fill(horizon, horizon + height, "#b9c9ae", "#9db38d");

    // Grids a power of ten apart, the finer one fading out as the camera climbs.
    const decades = Math.log10(Math.max(Math.abs(this.eye[2]), least));
    for (const power of [0, 1]) {
      const step = 10 ** (Math.floor(decades) + power);
      const [x, y] = this.eye.map((value) => step * Math.round(value / step));
      const reach = Array.from({ length: 121 }, (_, n) => (n - 60) * step);
      const paths = reach.flatMap((d) => [
        [[x + d, y + reach[0], 0], [x + d, y - reach[0], 0]], [[x + reach[0], y + d, 0], [x - reach[0], y + d, 0]],
      ]);
      stroke(paths, `rgba(60, 85, 55, ${0.25 * (power ? 1 : Math.floor(decades) + 1 - decades)})`, 1);
    }
    fill(horizon, horizon + 0.3 * height, "#dbe5e0", "#dbe5e000"); // haze
    stroke([track.map(([x, y]) => [x, y, 0])], "#33452f88", 2);
  }

  // Straight below the aircraft, as one shape, so that faces that overlap are no darker.
  paintShadow(canvas, faces, darkness) {
    const pen = canvas.getContext("2d");
    pen.beginPath();
    for (const { corners } of faces) {
      const flat = corners.map(([x, y]) => [x, y, 0]);
      if (flat.some((point) => this.depth(point) <= 0)) continue;
      // Outlines that wind opposite ways would cancel.
      if (cross(sub(flat[2], flat[0]), sub(flat[3], flat[1]))[2] < 0) flat.reverse();
      for (const [n, point] of flat.entries()) pen[n ? "lineTo" : "moveTo"](...this.onCanvas(point, canvas));
    }
    Object.assign(pen, { fillStyle: `rgba(20, 30, 20, ${darkness})` }).fill();
  }

  layout() {
    const axis = () => ({ visible: false, range: [-Lens.RANGE, Lens.RANGE] });
    const [x, y, z] = scaled(this.toEye, 3);
    const side = 2 * Lens.RANGE;
    return {
      margin: { l: 0, r: 0, t: 0, b: 0 }, showlegend: false, paper_bgcolor: "rgba(0,0,0,0)",
      scene: {
        xaxis: axis(), yaxis: axis(), zaxis: axis(), aspectmode: "manual", aspectratio: { x: side, y: side, z: side },
        camera: { eye: { x, y, z }, up: { x: 0, y: 0, z: 1 } }, dragmode: false, hovermode: false,
      },
    };
  }
}
