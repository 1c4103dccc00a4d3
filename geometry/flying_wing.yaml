format: 1
name: flying_wing
source: A swept flying wing of 2 m with winglets, elevons and a pusher. It copies no real type.

mass: 3
inertia: {xx: 0.42, yy: 0.11, zz: 0.52}

wings:
  wing:
    span: 2
    area: 0.6
    taper: 0.5
    sweep_deg: 25
    twist_deg: -3            # washout and reflex balance it without a tail
    cm0: 0.01
    zero_lift_deg: -2
    position: [0.185, 0, 0]
    cd0: 0.012
    mass: 1.2
    strips: 4
    controls:
      elevon_left: {side: left, span: [0.25, 1], chord: 0.22}
      elevon_right: {side: right, span: [0.25, 1], chord: 0.22}
  winglet:                   # one on each tip, which goes when that tip does
    {kind: vtail, sides: both, root_offset: 1, span: 0.25, area: 0.04, taper: 0.6, sweep_deg: 35,
     position: [-0.281, 0, 0], cd0: 0.012, mass: 0.06}
sections:
  fuselage: {kind: fuselage, drag_share: 0.006}

surfaces:
  elevon_left: {travel_deg: 25, rate_deg_s: 300, lag: 0.03, mixer: {roll: 0.5, pitch: -0.5}}
  elevon_right: {travel_deg: 25, rate_deg_s: 300, lag: 0.03, mixer: {roll: -0.5, pitch: -0.5}}
groups:
  elevon: [elevon_left, elevon_right]

engines:
  motor:
    {position: [-0.2, 0, 0], spool_rate: 8, propeller: {diameter: 0.28, power: 350, rpm: 9000}}
