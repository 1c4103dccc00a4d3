description: A 200 kg store leaves from 1.6 m out under the left wing
aircraft: f16
start: {airspeed: 150, altitude: 3000}
duration: 20
events:
  - {time: 5, type: structural_change, mass_delta_kg: -200, cg_shift_m: [0, 0.035, 0],
     inertia_delta: [-512, 0, -512, 0]}
