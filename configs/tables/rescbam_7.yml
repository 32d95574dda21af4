title: YOLOv11-ResCBAM, Table 7
paper_data: a set of drones, birds and airplanes. It quotes the rows that are not YOLOs from other papers
recipe: rescbam_yolov11
rows:
- {name: Faster R-CNN, config: faster_rcnn_r50, own_recipe: true, paper: {gflops: 245, parameters: 41, precision: 0.881, recall: 0.902, mAP_50: 0.918, mAP: 0.6, fps: 18.6}}
- {name: SSD-MobileNetV2, config: ssd_mobilenetv2, paper: {gflops: 6.8, parameters: 4.3, precision: 0.842, recall: 0.865, mAP_50: 0.887, mAP: 0.565, fps: 46.2}}
- {name: NanoDet, config: nanodet_m, paper: {gflops: 1.9, parameters: 0.95, precision: 0.903, recall: 0.881, mAP_50: 0.901, mAP: 0.605, fps: 97.4}}
- {name: PP-YOLOE-s, config: ppyoloe_s, paper: {gflops: 24.5, parameters: 7.9, precision: 0.942, recall: 0.921, mAP_50: 0.946, mAP: 0.68, fps: 123.5}}
- {name: Deformable DETR (substitute), config: deformable_detr_r50, own_recipe: true, paper: {gflops: 30.2, parameters: 16.3, precision: 0.926, recall: 0.944, mAP_50: 0.951, mAP: 0.7, fps: 26.1}}
- {name: DINO (substitute), config: dino_r50, own_recipe: true, paper: {gflops: 33.0, parameters: 18.0, precision: 0.934, recall: 0.948, mAP_50: 0.957, mAP: 0.71, fps: 22.4}}
- {name: RF-DETR, config: rfdetr_nano, own_recipe: true, paper: {gflops: 10.7, parameters: 30.5, precision: 0.943, recall: 0.945, mAP_50: 0.96, mAP: 0.78, fps: 198.4}}
- {name: YOLOv8n, config: yolov8n, paper: {gflops: 8.7, parameters: 3.2, precision: 0.946, recall: 0.926, mAP_50: 0.961, mAP: 0.769, fps: 208.3}}
- {name: YOLOv10n, config: yolov10n, paper: {gflops: 6.7, parameters: 2.3, precision: 0.932, recall: 0.929, mAP_50: 0.965, mAP: 0.77, fps: 277.8}}
- {name: YOLOv10n+CBAM, config: yolov10n_cbam, paper: {gflops: 6.7, parameters: 2.3, precision: 0.936, recall: 0.934, mAP_50: 0.976, mAP: 0.792, fps: 270.3}}
- {name: YOLOv10n+ResCBAM, config: yolov10n_rescbam, paper: {gflops: 6.7, parameters: 2.3, precision: 0.939, recall: 0.945, mAP_50: 0.978, mAP: 0.795, fps: 277.8}}
- {name: YOLOv11n, config: rescbam_baseline, paper: {gflops: 6.5, parameters: 2.6, precision: 0.942, recall: 0.932, mAP_50: 0.969, mAP: 0.783, fps: 196.1}}
- {name: YOLOv11n+CBAM, config: rescbam_cbam, paper: {gflops: 6.5, parameters: 2.6, precision: 0.945, recall: 0.925, mAP_50: 0.958, mAP: 0.793, fps: 178.6}}
- {name: YOLOv12n, config: yolov12n, paper: {gflops: 6.5, parameters: 2.6, precision: 0.962, recall: 0.948, mAP_50: 0.97, mAP: 0.81, fps: 263.2}}
- {name: YOLOv12n+ResCBAM, config: yolov12n_rescbam, paper: {gflops: 6.5, parameters: 2.6, precision: 0.965, recall: 0.955, mAP_50: 0.972, mAP: 0.815, fps: 50.3}}
- {name: YOLOv11n+ResCBAM+P2, config: rescbam_yolov11, paper: {gflops: 6.5, parameters: 2.6, precision: 0.968, recall: 0.921, mAP_50: 0.969, mAP: 0.845, fps: 50.51}}
