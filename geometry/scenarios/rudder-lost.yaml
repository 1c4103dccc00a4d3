description: The rudder stops answering
aircraft: f16
start: {airspeed: 150, altitude: 3000}
duration: 20
events:
  - {time: 5, type: control_failure, surface: rudder, mode: lost}
