usage:
  software-stack-deployment: # the workflow's own rules build its environments
    conda: false
    singularity: false
    singularity+conda: false
  report: false
