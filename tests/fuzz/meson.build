instrumented = static_library('gpuc_fuzzed', sources, signatures,
  include_directories: [public_include, private_include, third_party_include],
  c_args: cuda_args + ['-fno-strict-aliasing', '-fsanitize=fuzzer-no-link'],
  dependencies: [lz4, zstd],
  build_by_default: false,
)

# libFuzzer's own exit status for a finding is 77, which Meson takes for a skip.
fuzz_args = ['-seed=1', '-error_exitcode=1']

seed_images = stated + packed
foreach name : ['vector_add.ptx', 'vector_add.fatbin', 'link_main.cubin', 'link_main.dlto.o', 'link_part.lto.o']
  seed_images += image_named[name]
endforeach
seed_images += [own_images['params.lz4.fatbin'], own_images['params.zstd.fatbin']]
seeds = [stated_ptx]
foreach image : seed_images
  seeds += image.full_path()
endforeach

foreach name, options : {
  'image': ['-runs=100000', '-seed_inputs=' + ','.join(seeds)],
  'descriptor': ['-runs=20000', '-max_len=256'],
  'message': ['-runs=20000', '-max_len=512', '-len_control=0'],
  'channel': ['-runs=3000', '-max_len=256', '-len_control=0'],
}
  fuzzer = executable('fuzz-' + name, name + '.c', 'fixture.c', c_args: cuda_args + ['-fsanitize=fuzzer-no-link'],
    include_directories: [public_include, private_include], link_with: instrumented, link_args: '-fsanitize=fuzzer',
    dependencies: system_deps)
  test(name, fuzzer, args: [fuzz_args, options], suite: 'fuzz', env: on_sim, timeout: 1200,
    depends: [sim_built, seed_images])
endforeach

fuzzed_engine = static_library('ptx_engine_fuzzed', engine_sources, link_whole: vector_units,
  include_directories: sim_include,
  c_args: engine_args + ['-fsanitize=fuzzer-no-link'], build_by_default: false)
test('ptx', executable('fuzz-ptx', 'ptx.c', include_directories: sim_include, link_with: fuzzed_engine,
    link_args: '-fsanitize=fuzzer', dependencies: [system_deps, math]),
  args: [fuzz_args, '-runs=30000', '-max_len=8192', '-seed_inputs=' + ','.join(
    meson.project_source_root() / 'tests/sim/by_hand.ptx', image_named['reduce.ptx'].full_path())],
  suite: 'fuzz', timeout: 1200, depends: image_named['reduce.ptx'])
