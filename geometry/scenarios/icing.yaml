description: 150 kg of ice on the leading edges costs lift, adds drag and brings the stall forward
aircraft: f16
start: {airspeed: 150, altitude: 3000}
duration: 20
events:
  - {time: 5, type: structural_change, mass_delta_kg: 150, cg_shift_m: [0.024, 0, 0],
     inertia_delta: [1050, 340, 1390, 0]}
  - {time: 5, type: icing, severity: 0.5}
