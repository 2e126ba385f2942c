-- k:compile with the real compilers, each in a process of its own and with no GPU.
local Folder = require "spec.support.folder"
local process = require "spec.hip.process"
local toolchain = require "spec.gpu.toolchain"

-- Writes each kernel of the examples to a file, and prints its report.
local EXAMPLES = [[
local target, folder = ...
local make, kernels = hop.kernel, {}
function hop.kernel(spec)
  kernels[spec.name] = make(spec)
  return kernels[spec.name]
end
for _, name in ipairs { "glu", "masked_fill", "reflection_pad" } do
  dofile("scripts/ops/" .. name .. ".lua")
end
local x = hop.empty({ 8, 64 }, { dtype = "bfloat16" })
for name, arguments in pairs {
  glu = { x[":, :32"], 16, x },
  glu_backward = { x, 32, x, x },
  masked_fill = { x, x:to "bool", 1, x },
  reflection_pad = { x, x, 1, 1, 1, 1, 0, 0 },
  reflection_fold = { x, x, 1, 1, 1, 1, 0, 0 },
} do
  local report = kernels[name]:compile(target, table.unpack(arguments))
  assert(io.open(folder .. "/" .. name, "wb")):write(report.binary):close()
  print(report)
end
]]

local HUNGRY = [=[
print(hop.kernel { name = "hungry", args = { "in x", "inout y", "inout int32 count" }, source = [[
  __shared__ float tile[1000];
  float own[300];
  for (int i = 0; i < 300; i++) own[i] = x[i];
  tile[threadIdx.x] = own[(int)y[0] ] + wave_sum((double)x[0]);
  __syncthreads();
  y[0] += tile[(int)y[1] ];
  atomicAdd(count.address(0), WAVE);
]] }:compile(..., hop.empty {}, hop.empty {}, hop.empty({}, { dtype = "int32" })))
]=]

local STORED = [[
local wide = hop.empty({}, { dtype = "uint64" })
local narrow = hop.empty({}, { dtype = "float8_e4m3fnuz" })
print(hop.kernel {
  name = "stored", args = { "inout u", "inout f" },
  source = "f.store(0, u.load<4>(0)); u[0] = f[1]; u[1] += 1; u[2] = sizeof(int); u[3] = -1;",
}:compile(..., wide, narrow))
]]

local MISTAKEN = [=[
local k = hop.kernel {
  name = "mistaken", args = { "out y" },
  header = [[
    DEV int f() { return wrong_in_header; }]],
  source = [[
    y[0] = 1;
    y[1] = wrong_in_source;
  ]],
}
k:compile(..., hop.empty { 2 })
]=]

local FILES = [[
local target, make, kernels = ..., hop.kernel, {}
function hop.kernel(spec)
  kernels[#kernels + 1] = make(spec)
  return kernels[#kernels]
end
dofile "scripts/examples/existing_kernel.lua"
local x = hop.empty({ 8, 64 }, { dtype = "bfloat16" })
print(kernels[1]:compile(target, x, { 8 }))
print(kernels[2]:compile(target, x:to "float16", x:to "float16", x.shape, 8, 64))
local names = make {
  file = "spec/kernel/names.hip", entry = "names::use<>", launch = function() return 1 end,
  args = { "out y", "half h", "hip_bfloat16 b", "int sign" },
}
print(names:compile(target, hop.empty { 8 }, 1, 1, 1))
print(pcall(names.compile, names, target, x, 1, 1, 1))
]]

local AMD = {
  libraries = "hip6/lib",
  resources = 'llvm-readelf-19 --notes "$1"',
  registers = "%.vgpr_count: +(%d+)",
  wide_load = "global_load_dwordx4",
  wide_store = "global_store_dwordx4",
}
local NVIDIA = {
  libraries = "cuda12/lib",
  resources = 'cuobjdump --dump-resource-usage "$1"',
  registers = "REG:(%d+)",
  wide_load = "LDG%.E%.128",
  wide_store = "STG%.E%S*%.128",
}

for target, vendor in pairs({ gfx942 = AMD, sm_90 = NVIDIA }) do
  describe("a user's kernel for " .. target .. " #toolchain", function()
    local folder = Folder.between(setup, teardown)

    local function run(script)
      local path = folder:write("script.lua", script)
      return process.run({ toolchain.hopsh, path, target, folder.root }, {
        HOP_DEVICE = "cpu",
        XDG_CACHE_HOME = folder.root,
        LD_LIBRARY_PATH = toolchain.path(vendor.libraries),
      }).output
    end

    it("moves 16 bytes at once in the examples, and reports what the vendor's tool does", function()
      local output, count = run(EXAMPLES), 0
      for name, registers in output:gmatch "(%S+) for %S+: (%d+) registers, 0 bytes spilled" do
        count = count + 1
        local path = folder:path(name)
        assert.equal(toolchain.shell(vendor.resources, path):match(vendor.registers), registers)
        local code = toolchain.disassemble(path, target)
        assert.matches(vendor.wide_store, code)
        if not name:find "^reflection" then
          assert.matches(vendor.wide_load, code)
        end
      end
      assert.equal(5, count, output)
    end)

    it("compiles a kernel on the dtypes for storage only", function()
      assert.matches("^stored for %S+: %d+ registers, 0 bytes spilled", run(STORED))
    end)

    it("compiles files that were written for HIP, and checks their parameters' types", function()
      local output = run(FILES)
      assert.equal(3, select(2, output:gsub("registers, 0 bytes spilled", "")), output)
      assert.matches("y is a tensor of bfloat16, but the kernel has another type there", output)
    end)

    it("reports spills and shared memory", function()
      local output = run(HUNGRY)
      local spilled, shared = output:match "(%d+) bytes spilled, (%d+) bytes shared"
      assert.near(1200, tonumber(spilled), 16, output)
      assert.equal(target == "sm_90" and "5024" or "4000", shared) -- CUDA reserves 1 KiB
    end)

    it("points errors to the script's own lines, however they end", function()
      for _, ending in ipairs({ "\n", "\r\n" }) do
        local output = run((MISTAKEN:gsub("\n", ending)))
        assert.matches("script%.lua:4:[^\n]*wrong_in_header", output)
        assert.matches("script%.lua:7:[^\n]*wrong_in_source", output)
      end
    end)
  end)
end
