title: RSB-YOLOv11, Table 3
paper_data: CBD
recipe: rsb_yolov11
rows:
- {name: No attention, config: rsb_f_rvb_sbifpn, paper: {gflops: 9.8, parameters: 2.28, mAP_50: 0.941, f1: 0.9064}}
- {name: CSA shallow, config: rsb_csa_shallow, paper: {gflops: 10.7, parameters: 2.33, mAP_50: 0.942, f1: 0.9039}}
- {name: CSA deep, config: rsb_csa_deep, paper: {gflops: 9.8, parameters: 2.29, mAP_50: 0.935, f1: 0.9104}}
- {name: CSA all, config: rsb_yolov11, paper: {gflops: 10.7, parameters: 2.34, mAP_50: 0.943, f1: 0.913}}
- {name: CBAM, config: rsb_cbam, paper: {gflops: 9.8, parameters: 2.3, mAP_50: 0.933, f1: 0.8983}}
- {name: SCSA, config: rsb_scsa, paper: {gflops: 10.6, parameters: 2.33, mAP_50: 0.94, f1: 0.9092}}
- {name: MLCA, config: rsb_mlca, paper: {gflops: 10.6, parameters: 2.32, mAP_50: 0.94, f1: 0.9063}}
- {name: MSCA, config: rsb_msca, paper: {gflops: 11.0, parameters: 2.37, mAP_50: 0.934, f1: 0.8973}}
- {name: Narrow with CSA (control), config: rsb_narrow}
- {name: Wide without attention (control), config: rsb_wide}
