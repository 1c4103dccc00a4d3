format: 1
name: vtail_twin
source: A twin-motor survey drone of 2.4 m with a V-tail and flaps. It copies no real type.

mass: 7
inertia: {xx: 0.85, yy: 0.6, zz: 1.38}

wings:
  wing:
    {span: 2.4, area: 0.62, taper: 0.65, dihedral_deg: 3, twist_deg: -1.5, zero_lift_deg: -4,
     cm0: -0.06, position: [0.045, 0, -0.06], cd0: 0.011, mass: 1.3, strips: 4,
     controls: {flap: {span: [0.08, 0.5], chord: 0.25},
                aileron_left: {side: left, span: [0.5, 1], chord: 0.25},
                aileron_right: {side: right, span: [0.5, 1], chord: 0.25}}}
  tail:
    {kind: stab, span: 0.95, area: 0.17, taper: 0.7, dihedral_deg: 38, zero_lift_deg: 0,
     position: [-0.9, 0, -0.03], cd0: 0.011, mass: 0.16,
     controls: {ruddervator_left: {side: left, chord: 0.3}, ruddervator_right: {side: right, chord: 0.3}}}
bodies:
  fuselage: {position: [0.5, 0, 0], length: 1.5, diameter: 0.16}
sections:
  fuselage: {kind: fuselage, drag_share: 0.012}

surfaces:
  aileron_left: {travel_deg: 20, rate_deg_s: 250, mixer: {roll: 1}}
  aileron_right: {travel_deg: 20, rate_deg_s: 250, mixer: {roll: -1}}
  ruddervator_left: {travel_deg: 25, rate_deg_s: 250, mixer: {pitch: -0.6, yaw: -0.6}}
  ruddervator_right: {travel_deg: 25, rate_deg_s: 250, mixer: {pitch: -0.6, yaw: 0.6}}
  flap: {travel_deg: [0, 30], rate_deg_s: 30}
groups:
  aileron: [aileron_left, aileron_right]
  ruddervator: [ruddervator_left, ruddervator_right]

engines:                     # each goes with the wing section that it sits on
  left_motor:
    {position: [0.19, -0.36, -0.07], spool_rate: 8, mixer: {yaw: 0.15},
     propeller: {diameter: 0.3, power: 400, rpm: 8500, turns: clockwise}}
  right_motor:
    {position: [0.19, 0.36, -0.07], spool_rate: 8, mixer: {yaw: -0.15},
     propeller: {diameter: 0.3, power: 400, rpm: 8500, turns: anticlockwise}}
