description: 150 kg of ice forms on the leading edges (its mass only)
aircraft: f16
start: {airspeed: 150, altitude: 3000}
duration: 20
events:
  - {time: 5, type: structural_change, mass_delta_kg: 150, cg_shift_m: [0.024, 0, 0],
     inertia_delta: [1050, 340, 1390, 0]}
