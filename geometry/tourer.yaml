format: 1
name: tourer
source: A four-seat single with round derivatives that are typical of its class. It copies no real type.

mass: 1200
inertia: {xx: 1400, yy: 3000, zz: 4200}
reference: {area: 17, span: 10.2, chord: 1.7}

# Per radian; p, q and r stand for p·b/2V, q·c/2V and r·b/2V.
coefficients:
  CL: {one: 0.3, alpha: 4.5, q: 3.8, elevator: 0.36}
  CD: {one: 0.032, alpha: 0.15, alpha*alpha: 1.2}
  Cm: {one: 0.02, alpha: -0.7, q: -13, elevator: -0.95}
  CY: {beta: -0.55, rudder: 0.16}
  Cl: {beta: -0.08, p: -0.42, r: 0.1, aileron: -0.14, rudder: 0.01}
  Cn: {beta: 0.07, p: -0.05, r: -0.12, aileron: 0.004, rudder: -0.07}
variables:
  aileron: {aileron_right: 0.5, aileron_left: -0.5}

# Beside coefficients, wings only say what can be lost, and what that does.
wings:
  wing: {span: 10.2, area: 17, taper: 0.55, strips: 3, mass: 120, cd0: 0.009}
  tail: {kind: stab, span: 4, area: 4, position: [-4.6, 0, 0], lift_slope: 2.2, mass: 16}
  fin: {kind: vtail, span: 1.5, area: 1.5, position: [-4.7, 0, -0.3], lift_slope: 2.8, mass: 8}

surfaces:
  elevator: {travel_deg: 25, mixer: {pitch: -1}}
  aileron_left: {travel_deg: 20, mixer: {roll: 1}, sections: [left_wing_3]}
  aileron_right: {travel_deg: 20, mixer: {roll: -1}, sections: [right_wing_3]}
  rudder: {travel_deg: 25, mixer: {yaw: -1}, sections: [fin]}

engines:
  engine: {thrust: 2800}
