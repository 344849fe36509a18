namespace Branchflip;

/// <summary>What rewritten code calls. Each copy of a target has a copy of this assembly, and so of these fields.</summary>
public static unsafe class Probe
{
    static long* counters;
    static Action<int> watcher;
    static Action<int, object> listener;

    /// <summary>Says where to count, and who hears of each count (if anyone) and of each Note.</summary>
    public static void Attach(nint bank, Action<int> onHit, Action<int, object> onNote)
    {
        counters = (long*)bank;
        (watcher, listener) = (onHit, onNote);
    }

    public static void Hit(int counter)
    {
        counters[counter]++;
        watcher?.Invoke(counter);
    }

    public static void Note(object result, int effect) => listener?.Invoke(effect, result);
}
