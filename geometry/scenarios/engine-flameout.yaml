description: The engine stops
aircraft: f16
start: {airspeed: 150, altitude: 3000}
duration: 20
events:
  - {time: 5, type: engine_failure, thrust_factor: 0, hard_failure: true}
