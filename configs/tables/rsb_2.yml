title: RSB-YOLOv11, Table 2
paper_data: CBD
recipe: rsb_yolov11
rows:
- {name: A, config: yolov11, paper: {gflops: 6.4, parameters: 2.59, mAP_50: 0.906, mAP: 0.533, f1: 0.8698, fps: 101}}
- {name: B, config: rsb_b_rvb, paper: {gflops: 5.8, parameters: 2.28, mAP_50: 0.896, mAP: 0.529, f1: 0.8619, fps: 91}}
- {name: C, config: rsb_c_rc, paper: {gflops: 6.7, parameters: 2.34, mAP_50: 0.905, mAP: 0.534, f1: 0.87, fps: 65}}
- {name: D, config: rsb_d_sbifpn, paper: {gflops: 10.7, parameters: 2.72, mAP_50: 0.939, mAP: 0.572, f1: 0.903, fps: 79}}
- {name: E, config: rsb_e_rc_rvb, paper: {gflops: 6.7, parameters: 2.34, mAP_50: 0.912, mAP: 0.543, f1: 0.8736, fps: 68}}
- {name: F, config: rsb_f_rvb_sbifpn, paper: {gflops: 9.8, parameters: 2.28, mAP_50: 0.941, mAP: 0.571, f1: 0.9064, fps: 61}}
- {name: G, config: rsb_g_rc_sbifpn, paper: {gflops: 11.3, parameters: 2.63, mAP_50: 0.939, mAP: 0.569, f1: 0.9108, fps: 59}}
- {name: H, config: rsb_yolov11, paper: {gflops: 10.7, parameters: 2.34, mAP_50: 0.943, mAP: 0.577, f1: 0.913, fps: 53}}
