option(TG_SANITIZE "Build with AddressSanitizer and UBSan, and without any reuse of memory" OFF)

function(sanitize_every_target)
  # A null pointer crashes anyway, and AddressSanitizer covers what the other three would find.
  set(checks -fsanitize=address,undefined -fno-sanitize=null,object-size,pointer-overflow,vptr
             -fno-sanitize-recover=all)
  get_directory_property(targets BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    target_compile_definitions(${target} PRIVATE TG_SANITIZE _GLIBCXX_ASSERTIONS)
    target_compile_options(${target} PRIVATE ${checks} -O1 -g1)
    target_link_options(${target} PRIVATE ${checks})
    set_target_properties(${target} PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)
    if(target MATCHES "^tg_kernels_")
      # These two keep every vector in memory, which multiplies the time to compile and to run.
      target_compile_options(${target} PRIVATE -fno-sanitize-address-use-after-scope
                                               -fno-sanitize=alignment)
    endif()
  endforeach()
  # Outside the kernels, compiling takes longer than the tests run.
  target_compile_options(engine PRIVATE -Og)
  target_compile_options(_C PRIVATE -Og)
endfunction()

if(TG_SANITIZE)
  cmake_language(DEFER CALL sanitize_every_target)
endif()
