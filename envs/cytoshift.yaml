# What the jobs need, for --software-deployment-method conda. The versions are those of constraints.txt.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - pip:
      - anndata==0.13.5
      - arviz==1.3.0
      - beautifulsoup4==4.15.0
      - cmdstanpy==2.0.0
      - filelock==4.7.0
      - h5netcdf==1.9.0
      - h5py==3.16.0
      - isal==1.9.1
      - jinja2==3.1.6
      - matplotlib==3.11.2
      - natsort==8.4.0
      - numba==0.68.1
      - numpy==2.5.5
      - openpyxl==3.1.5
      - pandas==3.1.2
      - platformdirs==4.16.0
      - py-rattler==0.30.0
      - pyarrow==27.0.0
      - pydantic==2.14.4
      - pyyaml==6.0.5
      - scipy==1.18.1
      - threadpoolctl==3.8.0
      - xarray==2026.12.0
