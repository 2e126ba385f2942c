-- Runs Lua code on the CPU in a process of its own, with 1 GB of memory and in a scratch folder.
local Folder = require "spec.support.folder"
local host = require "spec.support.host"

-- ASan reserves terabytes of addresses, so it has to keep the cap itself. The test runtime would
-- bring it into a plain build too.
local CAP = '[ -z "$HOP_MOCK" ] || unset LD_LIBRARY_PATH; '
  .. ("grep -q __asan_init %s || ulimit -v 1000000;"):format(host.hopsh)
local VARIABLES = "HOP_DEVICE=cpu XDG_CACHE_HOME=$PWD TMPDIR=$PWD OMP_NUM_THREADS=1 "
  .. "ASAN_OPTIONS=$ASAN_OPTIONS:allocator_may_return_null=1:hard_rss_limit_mb=1000"
  .. ":max_allocation_size_mb=200"

---@param code string
---@return { status: integer, stdout: string, stderr: string } result
---@return string last_call the input that a fuzzer noted last
return function(code)
  local folder = Folder.new()
  if host.on_luajit then
    code = 'require("spec.luajit.dialect").install() ' .. code
  end
  -- With links to the project's folders, relative search paths still hold.
  local prefix = 'ln -s "$PWD"/*/ %s && cd %s || exit; %s %s timeout 200'
  local root = host.quote(folder.root)
  local result = host.run_lua(code, prefix:format(root, root, CAP, VARIABLES))
  local last_call = folder:run "head -n 1 last-call || head -c 1000 tmp.*/input || true"
  folder:remove()
  return result, last_call
end
