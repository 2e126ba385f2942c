-- The real compilers and runtimes that `scripts/setup --dev` installs, each in a child process.
local process = require "spec.hip.process"

local toolchain = {}

toolchain.hopsh = (os.getenv "HOP_BUILD" or "build") .. "/hopsh"

toolchain.KERNEL = 'extern "C" __global__ void probe(float *p) { p[0] = p[1] * p[2] + p[3]; }'

--- A path among the installed tools.
function toolchain.path(relative)
  return assert(os.getenv "HOP_DEV", "source scripts/dev-env first") .. "/" .. relative
end

--- Runs a shell script that must succeed, with `...` as $1, $2 and so on. Returns its output.
function toolchain.shell(script, ...)
  local result = process.run({ "bash", "-euo", "pipefail", "-c", script, "bash", ... })
  assert(result.ok, script .. "\n" .. result.output)
  return (result.output:gsub("\n$", ""))
end

--- The machine code in the file at `path`, as text.
function toolchain.disassemble(path, target)
  local command = target:match "^gfx" and 'llvm-objdump-19 -d "$1"' or 'nvdisasm -c "$1"'
  return toolchain.shell(command, path)
end

local COMPILE = [[
local ok, result = pcall(require("hop.core").compile, os.getenv "SOURCE", os.getenv "TARGET")
local maps = io.open("/proc/self/maps"):read "a"
local compiler = maps:match "/%S*/libnvrtc%.so" or maps:match "/%S*/libamd_comgr%.so"
io.write(ok and "binary" or "error", " ", compiler or "", "\n", result)
]]

--- Returns {binary} or {error}, with `compiler`, the path of its library, if one was loaded.
--- `wrapper` is the start of a command line.
function toolchain.compile(source, target, environment, wrapper)
  local words = { table.unpack(wrapper or {}) }
  for _, word in ipairs({ "env", "SOURCE=" .. source, "TARGET=" .. target, toolchain.hopsh }) do
    words[#words + 1] = word
  end
  table.move({ "-e", COMPILE }, 1, 2, #words + 1, words)
  local result = process.run(words, environment)
  local kind, compiler, text = result.output:match "^(%a+) (%S*)\n(.*)"
  assert(result.ok and kind, "the process did not end cleanly:\n" .. result.output)
  return { [kind] = text, compiler = compiler ~= "" and compiler or nil }
end

return toolchain
