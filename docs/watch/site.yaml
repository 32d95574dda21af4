# Only `cameras` and `out` are needed. Paths are relative to this file, and ${NAME} comes from the environment.
name: yard
out: /var/lib/mmuav

cameras:
  gate:
    url: rtsp://admin:${GATE_PASSWORD}@192.0.2.10/stream1
    # Each polygon is a list of [x, y], in fractions of the picture. They can also be drawn on the page.
    zones:
      - [[0, 0], [1, 0], [1, 0.7], [0, 0.7]]
    masks:
      - [[0.8, 0.3], [0.9, 0.3], [0.9, 0.7], [0.8, 0.7]]
  roof:
    url: rtsp://192.0.2.11/stream1

classes: [drone]
mqtt: mqtt://mmuav:${MQTT_PASSWORD}@localhost
# webhook: https://example.org/hooks/drones
# model: model.onnx

keep:
  days: 30
  gigabytes: 10

# To open the page from a phone:
# listen: 0.0.0.0
# password: ${PAGE_PASSWORD}
