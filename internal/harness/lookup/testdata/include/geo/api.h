#if defined(_WIN32)
#define GEO_EXPORT __declspec(dllexport)
#else
#define GEO_EXPORT __attribute__((visibility("default")))
#endif
#define GEO_API(type) GEO_EXPORT type
#define GEO_ENTRY(number, type, name, args) extern type name args;
