format: 1
name: trainer
source: A light aircraft of four lifting surfaces. It copies no real type.

mass: 500
inertia: {xx: 1500, yy: 2000, zz: 2500}
angular_damping: 0.2

sections:
  left_wing:
    {kind: wing, mass: 40, position: [0, -2.5, 0], inertia: {xx: 83, yy: 9, zz: 92},
     span_axis: [0, 0.997564, 0.069756], area: 8, chord: 1.6, lift_slope: 5, zero_lift_deg: -3,
     cd0: 0.03, controls: {left_wing: 1}}
  right_wing:
    {kind: wing, mass: 40, position: [0, 2.5, 0], inertia: {xx: 83, yy: 9, zz: 92},
     span_axis: [0, 0.997564, -0.069756], area: 8, chord: 1.6, lift_slope: 5, zero_lift_deg: -3,
     cd0: 0.03, controls: {right_wing: 1}}
  tailplane:
    {kind: stab, mass: 10, position: [-5.5, 0, 0], inertia: {xx: 9, yy: 1, zz: 10},
     area: 3, chord: 0.9, lift_slope: 4.5, cd0: 0.02, controls: {tailplane: 1}}
  fin:
    {kind: vtail, mass: 5, position: [-5.5, 0, 0], inertia: {xx: 1, yy: 1.4, zz: 0.4},
     area: 1.5, chord: 1, lift_slope: 4, cd0: 0.02, controls: {fin: 1}}

# Each surface turns as a whole: its angle is the incidence that it adds.
surfaces:
  left_wing: {travel_deg: 2.5, rate_deg_s: 20, mixer: {roll: 1}}
  right_wing: {travel_deg: 2.5, rate_deg_s: 20, mixer: {roll: -1}}
  tailplane: {travel_deg: 8, rate_deg_s: 40, mixer: {pitch: -1}}
  fin: {travel_deg: 10, rate_deg_s: 40, mixer: {yaw: 1}}

engines:
  engine: {thrust: 2000}

# Ball wheels, which roll any way with almost no friction.
wheels:
  nose: {position: [1.6, 0, 1], radius: 0.35, rolling_friction: 0.01, side_friction: 0.01}
  left: {position: [-0.3, -1.2, 1], radius: 0.35, rolling_friction: 0.01, side_friction: 0.01}
  right: {position: [-0.3, 1.2, 1], radius: 0.35, rolling_friction: 0.01, side_friction: 0.01}
