local toolchain = require "spec.gpu.toolchain"
local shell, KERNEL = toolchain.shell, toolchain.KERNEL

local OTHER_KERNEL = KERNEL:gsub("%+", "-")

describe("the kernel cache on disk #toolchain", function()
  local home, cache

  before_each(function()
    home = shell "mktemp -d"
    cache = home .. "/xdg/hop"
  end)
  after_each(function()
    shell('chmod -R u+w "$1" && rm -rf "$1"', home)
  end)

  -- Returns "hit" or "miss", going by whether the process loaded a compiler, and the binary.
  local function compile(options)
    options = options or {}
    local result = toolchain.compile(options.source or KERNEL, options.target or "sm_90", {
      HOME = home,
      XDG_CACHE_HOME = options.xdg or home .. "/xdg",
      LD_LIBRARY_PATH = toolchain.path "cuda13/lib",
    }, options.wrapper)
    assert.is_nil(result.error)
    assert.equal("\127ELF", result.binary:sub(1, 4))
    return result.compiler and "miss" or "hit", result.binary
  end

  local function files()
    local paths = {}
    for path in shell('find "$1" -mindepth 1', cache):gmatch "[^\n]+" do
      paths[#paths + 1] = path
    end
    return paths
  end

  it("gives a later process the same binary without loading a compiler", function()
    local outcome, binary = compile()
    assert.equal("miss", outcome)
    assert.same({ "hit", binary }, { compile() })
  end)

  it("tells sources and targets apart", function()
    local variants = { {}, { source = OTHER_KERNEL }, { target = "sm_80" } }
    for _, expected in ipairs({ "miss", "hit" }) do
      for _, variant in ipairs(variants) do
        assert.equal(expected, (compile(variant)))
      end
    end
  end)

  it("is private, even where the folder was not", function()
    compile({ wrapper = { "sh", "-c", 'umask 0 && exec "$@"', "sh" } })
    assert.equal("700\n600", shell('stat -c %a "$1" "$1"/*', cache))
    shell('chmod 777 "$1"', cache)
    compile()
    assert.equal("700", shell('stat -c %a "$1"', cache))
  end)

  it("trusts no entry and no folder of another user", function()
    if shell "id -u" ~= "0" then
      return pending "only root can give a file away"
    end
    compile()
    shell('chown nobody "$1"/*', cache)
    assert.equal("miss", (compile()))
    shell('chown nobody "$1"', cache)
    assert.equal("miss", (compile({ source = OTHER_KERNEL })))
    assert.equal("miss", (compile()))
    assert.equal(1, #files())
  end)

  it("is in ~/.cache unless XDG_CACHE_HOME is an absolute path", function()
    cache = home .. "/.cache/hop"
    assert.equal("miss", (compile({ xdg = "" })))
    assert.equal("hit", (compile({ xdg = "relative" })))
    assert.equal(1, #files())
  end)

  local function overwrite_at(position)
    return ('printf "?" | dd of="$1" bs=1 seek=$((%s)) conv=notrunc'):format(position)
  end

  for damage, script in pairs({
    ["is empty"] = 'truncate -s 0 "$1"',
    ["is cut off"] = 'truncate -s -1 "$1"',
    ["has grown"] = 'echo >>"$1"',
    ["is huge"] = 'truncate -s 100G "$1"',
    ["has a wrong byte in its binary"] = overwrite_at "1",
    ["has a wrong byte in its key"] = overwrite_at '$(stat -c %s "$1") - 9',
    ["is from another version"] = 'sed -i -E "s/hop [0-9]/hop x/" "$1"',
    ["is a pipe"] = 'rm "$1" && mkfifo "$1"',
  }) do
    it("replaces an entry that " .. damage, function()
      local _, binary = compile()
      shell(script, files()[1])
      assert.same({ "miss", binary }, { compile() })
      assert.same({ "hit", binary }, { compile() })
    end)
  end

  it("does not take a sound entry of another key, as after a collision", function()
    local _, binary = compile()
    local entry = files()[1]
    shell('rm "$1"', entry)
    compile({ source = OTHER_KERNEL })
    shell('mv "$1" "$2"', files()[1], entry)
    assert.same({ "miss", binary }, { compile() })
  end)

  it("only costs time where its folder cannot be made", function()
    shell('touch "$1/xdg"', home)
    assert.equal("miss", (compile()))
    assert.equal("miss", (compile()))
  end)

  it("leaves nothing behind when a write is cut short, as on a full disk", function()
    compile({ wrapper = { "sh", "-c", 'ulimit -f 1 && exec "$@"', "sh" } })
    assert.same({}, files())
  end)

  it("serves 16 processes at once", function()
    local many = 'for i in $(seq 15); do "$@" >"$HOME/result$i" & done; "$@"; wait'
    local _, binary = compile({ wrapper = { "sh", "-c", many, "sh" } })
    for i = 1, 15 do
      local file <close> = assert(io.open(home .. "/result" .. i, "rb"))
      assert.equal(binary, file:read("a"):match "^binary %S*\n(.*)")
    end
    assert.equal(1, #files())
    assert.equal("hit", (compile()))
  end)

  it("evicts what was used longest ago, and only its own files", function()
    compile()
    shell(
      [[cd "$1" && touch -d "9 days ago" kernel-*
      for age in 1 2 3 4; do
        truncate -s 40M kernel-aged$age && touch -d "$age days ago" kernel-aged$age
      done
      truncate -s 200M notes && touch -d "9 days ago" notes]],
      cache
    )
    assert.equal("hit", (compile()))
    compile({ source = OTHER_KERNEL })
    assert.equal("kernel-aged1 kernel-aged2 notes", shell('cd "$1" && echo *aged? notes*', cache))
    assert.equal("hit", (compile()))
  end)
end)
