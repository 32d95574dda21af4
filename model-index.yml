Import:
- configs/rescbam/metafile.yml
- configs/rsb/metafile.yml
- configs/fast/metafile.yml
- configs/kestrel/metafile.yml
