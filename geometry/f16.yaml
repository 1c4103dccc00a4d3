format: 1
name: f16
source: >-
  F-16 wind-tunnel and engine tables of NASA TP-1538 (Nguyen et al., 1979). Their transcription and
  the section layout are TensorAeroSpace's (MIT licence), with the corrections in docs/model.md.

mass: 9295.44
inertia: {xx: 12874.8, yy: 75673.6, zz: 85552.1, xz: 1331.4}
# The tables' moments are about 0.35 of the chord, and the aircraft flies with its CG at 0.30.
reference: {area: 27.87, span: 9.144, chord: 3.45, moment_point: [-0.1725, 0, 0]}
valid_range: {alpha_deg: [-20, 90], beta_deg: [-30, 30], mach: [0, 0.85], altitude: [0, 15240]}

sections:
  left_root:
    {kind: wing, mass: 280, position: [0.5, -1.2, 0.1], inertia: {xx: 120, yy: 380, zz: 480},
     area: 5.85, chord: 4.64, lift_slope: 5.2, drag_share: 0.005}
  left_mid:
    {kind: wing, mass: 180, position: [0.2, -2.8, 0.05], inertia: {xx: 200, yy: 220, zz: 380},
     area: 4.45, chord: 3.09, lift_slope: 4, drag_share: 0.003}
  left_tip:
    {kind: wing, mass: 100, position: [-0.1, -4.3, 0.02], inertia: {xx: 220, yy: 120, zz: 280},
     area: 3.65, chord: 1.99, lift_slope: 3.4, drag_share: 0.002}
  right_root:
    {kind: wing, mass: 280, position: [0.5, 1.2, 0.1], inertia: {xx: 120, yy: 380, zz: 480},
     area: 5.85, chord: 4.64, lift_slope: 5.2, drag_share: 0.005}
  right_mid:
    {kind: wing, mass: 180, position: [0.2, 2.8, 0.05], inertia: {xx: 200, yy: 220, zz: 380},
     area: 4.45, chord: 3.09, lift_slope: 4, drag_share: 0.003}
  right_tip:
    {kind: wing, mass: 100, position: [-0.1, 4.3, 0.02], inertia: {xx: 220, yy: 120, zz: 280},
     area: 3.65, chord: 1.99, lift_slope: 3.4, drag_share: 0.002}
  stab_left:
    {kind: stab, mass: 90, position: [-4.5, -1.6, 0], inertia: {xx: 60, yy: 130, zz: 180},
     area: 2.4, chord: 1.8, lift_slope: 1.1, drag_share: 0.001, pitch_damping_share: 0.4}
  stab_right:
    {kind: stab, mass: 90, position: [-4.5, 1.6, 0], inertia: {xx: 60, yy: 130, zz: 180},
     area: 2.4, chord: 1.8, lift_slope: 1.1, drag_share: 0.001, pitch_damping_share: 0.4}
  vtail:
    {kind: vtail, mass: 110, position: [-4.2, 0, -1.5], inertia: {xx: 220, yy: 240, zz: 60},
     area: 5.1, chord: 2.5, drag_share: 0.0015, side_slope: 0.4, yaw_damping_share: 0.8}
  rudder:
    {kind: control, mass: 25, position: [-4.8, 0, -2.2], inertia: {xx: 40, yy: 50, zz: 12},
     area: 1.1, chord: 0.8, drag_share: 0.0005}
  aileron_left:
    {kind: control, mass: 18, position: [-0.2, -3.8, 0.02], inertia: {xx: 10, yy: 18, zz: 27.9},
     area: 0.6, chord: 0.55, drag_share: 0.0004}
  aileron_right:
    {kind: control, mass: 18, position: [-0.2, 3.8, 0.02], inertia: {xx: 10, yy: 18, zz: 27.9},
     area: 0.6, chord: 0.55, drag_share: 0.0004}
  fuselage_main: {kind: fuselage, drag_share: 0.005}

surfaces:
  stab_left: {travel_deg: 25, rate_deg_s: 60, lag: 0.0495, sections: [stab_left], mixer: {pitch: -1}}
  stab_right: {travel_deg: 25, rate_deg_s: 60, lag: 0.0495, sections: [stab_right], mixer: {pitch: -1}}
  aileron_left:
    {travel_deg: 21.5, rate_deg_s: 80, lag: 0.0495, sections: [aileron_left, left_mid], mixer: {roll: 1}}
  aileron_right:
    {travel_deg: 21.5, rate_deg_s: 80, lag: 0.0495, sections: [aileron_right, right_mid], mixer: {roll: -1}}
  rudder: {travel_deg: 30, rate_deg_s: 120, lag: 0.0495, sections: [rudder, vtail], mixer: {yaw: -1}}
  lef:
    travel_deg: [0, 25]
    rate_deg_s: 25
    lag: 0.136
    flap: true
    # 1.38·α·(2s + 7.25)/(s + 7.25) − 9.05·q̄/p + 1.45, in degrees
    schedule: {per_alpha: 1.38, lead: 0.275862, lag: 0.137931, per_pressure_ratio_deg: -9.05, offset_deg: 1.45}
  speedbrake: {travel_deg: [0, 60], rate_deg_s: 30, lag: 0.1}  # rate and lag are our own choice

groups:
  stab: [stab_left, stab_right]
  aileron: [aileron_left, aileron_right]

engines:
  engine:
    thrust: {0: thrust_idle, 0.5: thrust_mil, 1: thrust_max}
    gearing: {0: 0, 0.77: 0.500038, 1: 1}
    spool_rate: {0.25: 1, 0.5: 0.1}
    afterburner: {threshold: 0.5, light_target: 0.6, cut_target: 0.4, spool_rate: 5}
    rotor_momentum: 216.9

table_file: f16_tables.json
slices:
  CX_0: {table: CX, at: {elevator_deg: 0}}
  CZ_0: {table: CZ, at: {elevator_deg: 0}}
  Cl_0: {table: Cl, at: {elevator_deg: 0}}
  Cm_0: {table: Cm, at: {elevator_deg: 0}}
  Cn_0: {table: Cn, at: {elevator_deg: 0}}
  CZ_down: {table: CZ, at: {beta_deg: 0, elevator_deg: 10}}
  CZ_up: {table: CZ, at: {beta_deg: 0, elevator_deg: -10}}

variables:
  elevator: {stab_left: 0.5, stab_right: 0.5}
  stab_split: {stab_right: 0.5, stab_left: -0.5}
  aileron: {aileron_right: 0.5, aileron_left: -0.5}
  flap_down: {lef: 2.29183118}  # lef / 25°
  flap_up: {one: 1, lef: -2.29183118}

# The base tables are for the flap at 25°, and the _lef tables for the flap retracted.
coefficients:
  CX:
    base: {table: CX}
    flap: {table: {CX_lef: 1, CX_0: -1}, times: [flap_up]}
    speedbrake: {table: dCX_sb, times: [speedbrake], per_deg: 60}
    q: {table: CXq, times: [q]}
    q_flap: {table: dCXq_lef, times: [q, flap_up]}
  CY:
    base: {table: CY}
    flap: {table: {CY_lef: 1, CY: -1}, times: [flap_up]}
    rudder: {table: {CY_dr30: 1, CY: -1}, times: [rudder], per_deg: 30}
    aileron: {table: {CY_da20: 1, CY: -1}, times: [aileron, flap_down], per_deg: 20}
    aileron_flap: {table: {CY_da20_lef: 1, CY_lef: -1}, times: [aileron, flap_up], per_deg: 20}
    p: {table: CYp, times: [p]}
    p_flap: {table: dCYp_lef, times: [p, flap_up]}
    r: {table: CYr, times: [r]}
    r_flap: {table: dCYr_lef, times: [r, flap_up]}
  CZ:
    base: {table: CZ}
    flap: {table: {CZ_lef: 1, CZ_0: -1}, times: [flap_up]}
    speedbrake: {table: dCZ_sb, times: [speedbrake], per_deg: 60}
    q: {table: CZq, times: [q]}
    q_flap: {table: dCZq_lef, times: [q, flap_up]}
  Cl:
    base: {table: Cl}
    flap: {table: {Cl_lef: 1, Cl_0: -1}, times: [flap_up]}
    rudder: {table: {Cl_dr30: 1, Cl_0: -1}, times: [rudder], per_deg: 30}
    aileron: {table: {Cl_da20: 1, Cl_0: -1}, times: [aileron, flap_down], per_deg: 20}
    aileron_flap: {table: {Cl_da20_lef: 1, Cl_lef: -1}, times: [aileron, flap_up], per_deg: 20}
    p: {table: Clp, times: [p]}
    p_flap: {table: dClp_lef, times: [p, flap_up]}
    r: {table: Clr, times: [r]}
    r_flap: {table: dClr_lef, times: [r, flap_up]}
    beta: {table: dClbeta, times: [beta], per_deg: 1}
    # Each half makes half of the tables' stabilator force, 1.6 m out on a span of 9.144 m.
    stab_split: {table: {CZ_down: 1, CZ_up: -1}, times: [stab_split], per_deg: 20, gain: 0.174978}
  Cm:
    base: {table: Cm, times: [eta_el]}
    flap: {table: {Cm_lef: 1, Cm_0: -1}, times: [flap_up]}
    speedbrake: {table: dCm_sb, times: [speedbrake], per_deg: 60}
    q: {table: Cmq, times: [q]}
    q_flap: {table: dCmq_lef, times: [q, flap_up]}
    offset: {table: dCm}
    deep_stall: {table: dCm_ds}
  Cn:
    base: {table: Cn}
    flap: {table: {Cn_lef: 1, Cn_0: -1}, times: [flap_up]}
    rudder: {table: {Cn_dr30: 1, Cn_0: -1}, times: [rudder], per_deg: 30}
    aileron: {table: {Cn_da20: 1, Cn_0: -1}, times: [aileron, flap_down], per_deg: 20}
    aileron_flap: {table: {Cn_da20_lef: 1, Cn_lef: -1}, times: [aileron, flap_up], per_deg: 20}
    p: {table: Cnp, times: [p]}
    p_flap: {table: dCnp_lef, times: [p, flap_up]}
    r: {table: Cnr, times: [r]}
    r_flap: {table: dCnr_lef, times: [r, flap_up]}
    beta: {table: dCnbeta, times: [beta], per_deg: 1}
