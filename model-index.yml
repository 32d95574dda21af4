Import:
- configs/rescbam/metafile.yml
- configs/rsb/metafile.yml
- configs/baselines/metafile.yml
- configs/fast/metafile.yml
- configs/kestrel/metafile.yml
- configs/yolo/metafile.yml
