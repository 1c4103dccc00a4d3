# drone.yaml
format: 1
mass: 12
inertia: {xx: 1.5, yy: 1.3, zz: 2.6}

wings:
  wing:
    span: 2.8
    area: 0.8
    taper: 0.7
    dihedral_deg: 4
    position: [0.03, 0, -0.05]
    zero_lift_deg: -4      # camber and rigging angle together
    cd0: 0.012
    mass: 1.8
    strips: 4              # a side: left_wing_1 at the root to left_wing_4
    controls:              # gain: the incidence added per radian of the hinge
      aileron_left: {side: left, span: [0.5, 1], gain: 0.45}
      aileron_right: {side: right, span: [0.5, 1], gain: 0.45}
  tail:
    {kind: stab, span: 0.8, area: 0.15, position: [-1.1, 0, 0], downwash: 0.35,
     cd0: 0.01, mass: 0.2, controls: {elevator: 0.55}}
  fin:
    {kind: vtail, span: 0.35, area: 0.08, position: [-1.1, 0, 0],
     cd0: 0.01, mass: 0.1, controls: {rudder: 0.55}}
sections:
  fuselage: {kind: fuselage, drag_share: 0.015}

surfaces:                  # a positive angle adds lift: down, or to the left on the fin
  aileron_left: {travel_deg: 20, rate_deg_s: 200, mixer: {roll: 1}}
  aileron_right: {travel_deg: 20, rate_deg_s: 200, mixer: {roll: -1}}
  elevator: {travel_deg: 20, rate_deg_s: 200, mixer: {pitch: -1}}
  rudder: {travel_deg: 25, rate_deg_s: 200, mixer: {yaw: 1}}

engines:
  motor: {thrust: 45, position: [0.5, 0, 0]}
