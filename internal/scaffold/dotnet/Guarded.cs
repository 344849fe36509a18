#nullable disable
using System;
using System.ComponentModel;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

/// <summary>
/// A copy of some data against a page that cannot be touched. Unsafe code that reads or writes past
/// the data then crashes, which is a finding, where it would otherwise go unnoticed. For Linux.
/// <code>using var input = new Guarded&lt;byte&gt;(bytes); Parse(input.Span);</code>
/// </summary>
sealed class Guarded<T> : IDisposable where T : unmanaged
{
    readonly nint mapping, size, start;
    readonly int length;
    bool disposed;

    /// <param name="data">What to copy.</param>
    /// <param name="guardStart">Puts the page before the first element, not after the last.</param>
    public Guarded(ReadOnlySpan<T> data, bool guardStart = false)
    {
        nint page = Environment.SystemPageSize, bytes = (nint)data.Length * Unsafe.SizeOf<T>(), room = (bytes + page - 1) / page * page;
        size = room + 2 * page;
        mapping = Pages.Reserve(size);
        Pages.Open(mapping + page, room);
        (start, length) = (mapping + page + (guardStart ? 0 : room - bytes), data.Length);
        data.CopyTo(Span);
    }

    public Span<T> Span => disposed
        ? throw new ObjectDisposedException(nameof(Guarded<T>))
        : MemoryMarshal.CreateSpan(ref Unsafe.AddByteOffset(ref Unsafe.NullRef<T>(), start), length);

    public void Dispose()
    {
        if (!disposed)
            Pages.Release(mapping, size);
        disposed = true;
    }
}

file static class Pages
{
    const int None = 0, ReadWrite = 3, PrivateAnonymous = 0x22;

    public static nint Reserve(nint size) => Check(mmap(0, size, None, PrivateAnonymous, -1, 0));
    public static void Open(nint start, nint size) => Check(mprotect(start, size, ReadWrite));
    public static void Release(nint start, nint size) => Check(munmap(start, size));

    static nint Check(nint result) => result == -1 ? throw new Win32Exception() : result;

    [DllImport("libc", SetLastError = true)]
    static extern nint mmap(nint address, nint size, int protection, int flags, int descriptor, nint offset);

    [DllImport("libc", SetLastError = true)]
    static extern int mprotect(nint address, nint size, int protection);

    [DllImport("libc", SetLastError = true)]
    static extern int munmap(nint address, nint size);
}
