usage:
  software-stack-deployment: # the workflow's own rules build its environments
    conda: false
    apptainer: false
    apptainer+conda: false
  report: false
