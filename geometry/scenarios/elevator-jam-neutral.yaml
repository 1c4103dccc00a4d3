description: Both stabilator halves jam at neutral
aircraft: f16
start: {airspeed: 150, altitude: 3000}
duration: 20
events:
  - {time: 5, type: control_failure, surface: stab, mode: jam, jam_position_rad: 0}
