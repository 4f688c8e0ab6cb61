blas_ptx = custom_target(input: 'kernels.cu', output: 'kernels.ptx', depend_files: 'product.h',
  command: [nvcc, '-ptx', '-arch=compute_75', '-Werror=all-warnings', '@INPUT@', '-o', '@OUTPUT@'])
blas_status = files('status.c')
blas_sources = [blas_status, runtime_context, files('calls.c', 'handle.c', 'product.c', 'transfer.c'),
  custom_target(input: blas_ptx, output: 'kernels.c', command: [find_program('embed.py'), '@INPUT@', '@OUTPUT@'])]
